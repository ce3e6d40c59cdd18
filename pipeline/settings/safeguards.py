"""The safeguards' settings. They mean the same under every recipe."""

from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from pipeline.settings.model import Need

SWITCH = TypeAdapter(bool)


class SafeguardSettings(BaseModel):
    safeguards: bool = Field(True, description="Whether the safeguards start on or off. Each can still be set alone.")
    on_class: float = Field(0.5, ge=0, le=5, description="Penalty for no longer looking like the class asked for.")
    margin: float = Field(1, ge=0, le=5, description="Extends that penalty to images that come near another class.")
    min_variety: float = Field(0.83, ge=0, le=1, description="Below this variety, samples are pushed apart.")
    coverage: float = Field(0, ge=0, le=5, description="Spreads samples like the starting model's good ones.")
    specks: float = Field(0.5, ge=0, le=5, description="Penalty for a stray mark beside the main one.")
    anchor: float = Field(0.01, ge=0, le=20, description="Holds fine detail and other classes to the starting model.")
    follow: float = Field(0.01, ge=0, le=20, description="Teaches the null label too, so it holds at any guidance.")
    catch_up: float = Field(0.5, ge=0, le=2, description="Gives classes that lag more of the rollouts.")
    outliers: float = Field(0.03, ge=0, le=0.25, description="The share at each end of your reward that is reined in.")
    conv_rate: float = Field(0, ge=0, le=1, description="The convolutions' share of the rate. Low keeps ink clean.")

    @property
    def guarded(self) -> bool:
        """Whether any safeguard needs to see the samples."""
        return any(getattr(self, name) for name, off in UNGUARDED.items() if off == 0)


UNGUARDED = dict.fromkeys(SafeguardSettings.model_fields.keys() - {"safeguards"}, 0) | {"conv_rate": 1}
SAFEGUARD_NEEDS: dict[str, Need] = {
    "on_class": "classifiers",
    "margin": "classifiers",
    "specks": "ink",
    "follow": "null label",
}


def as_switch(value: Any) -> bool | None:
    """None if it is not given, or is no yes or no, which validation then reports."""
    with suppress(ValidationError):
        return SWITCH.validate_python(value)
    return None
