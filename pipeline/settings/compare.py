"""What the contenders of a comparison share, and what may be changed about the standard suite."""

from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from pipeline.settings.base import Classes, ClassSettings, Settings
from pipeline.settings.rewards import RewardWeights

Unit = Literal["seconds", "iterations", "images"]
UNITS: tuple[Unit, ...] = ("seconds", "iterations", "images")
MAX_SEEDS, MAX_FIRST_SEED = 100, 2**31
DEFAULT_READ = 0.9


class Conduct(BaseModel):
    count: int = Field(500, ge=20, le=20_000, description="Fresh samples behind each point that decides something.")
    stop_at_goal: bool = Field(True, description="End a run once it has met the goal.")
    changes: str | None = Field(None, description="Settings for every contender, such as kl=0.1,conv_rate=0.5.")


class CompareSettings(ClassSettings, Conduct, RewardWeights):
    classes: Classes = Field(None, description="Which classes to teach. By default 5 if there is one, or else all.")
    seconds: float = Field(20, ge=1, le=86_400, description="How long each run may train.")
    iterations: int | None = Field(None, ge=1, le=1_000_000, description="A budget in iterations instead.")
    images: int | None = Field(None, ge=1, le=100_000_000, description="A budget in images scored instead.")
    seeds: int = Field(3, ge=1, le=MAX_SEEDS, description="Runs of each recipe.")
    first_seed: int = Field(0, ge=0, le=MAX_FIRST_SEED, description="Tune on some seeds, and report on others.")
    target: float | None = Field(None, description="The mean reward to reach.")
    read: float | None = Field(
        None,
        ge=0,
        le=1,
        description=f"The read rate to reach. It is {DEFAULT_READ} if OCR is the reward and no target is given.",
    )
    variety: float = Field(0.7, ge=0, le=1, description="The variety to keep.")

    @model_validator(mode="after")
    def has_one_budget(self) -> Self:
        if len(given := [unit for unit in UNITS if unit in self.model_fields_set and getattr(self, unit)]) > 1:
            raise ValueError(f"Give --{given[0]} or --{given[1]}, not both")
        return self

    @property
    def unit(self) -> Unit:
        return "images" if self.images else "iterations" if self.iterations else "seconds"

    @property
    def budget(self) -> float:
        return getattr(self, self.unit)

    @property
    def seed_range(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)


class SuiteSettings(Settings, Conduct):
    tasks: str | None = Field(None, description="Only these tasks, with commas between them.")
    patience: float = Field(1, ge=0.1, le=1000, description="Multiplies the time limits, as a slow machine needs.")
    seeds: int = Field(5, ge=1, le=MAX_SEEDS, description="Runs of each recipe that is not far behind on its first.")
    first_seed: int = Field(1000, ge=0, le=MAX_FIRST_SEED, description="Tune on other seeds than the default ones.")
