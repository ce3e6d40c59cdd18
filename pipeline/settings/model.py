"""What settings need to know about a model, to take their defaults from it and to refuse what does not apply."""

from dataclasses import dataclass
from typing import Literal

from pipeline.data.spec import ImageSpec
from pipeline.settings.options import Options

Need = Literal["null label", "classifiers", "alphabet", "ink"]
LACKS: dict[Need, str] = {
    "null label": "this model has no null label",
    "classifiers": "this model has no classifiers",
    "alphabet": "this model's classes are not characters that Tesseract knows",
    "ink": "this model does not draw on a plain background",
}
FIRST_LESSON = "5"  # the first experiment's. A single class shows progress soonest
FOREIGN_STEPS = 8  # the fewest in which DDIM draws recognisable photographs


@dataclass(frozen=True)
class ModelInfo:
    images: ImageSpec
    has_classifiers: bool
    foreign: bool  # a diffusers UNet2DModel, which is far larger than ours

    def has(self, need: Need | None) -> bool:
        return {
            None: True,
            "null label": self.images.null_label is not None,
            "classifiers": self.has_classifiers,
            "alphabet": bool(self.images.alphabet),
            "ink": self.images.ink is not None,
        }[need]

    @property
    def guidance(self) -> float:
        return Options.guidance if self.has("null label") else 1.0

    @property
    def first_lesson(self) -> str | None:
        """The class to suggest teaching, or None for all."""
        return FIRST_LESSON if FIRST_LESSON in self.images.alphabet else None

    @property
    def steps(self) -> int:
        return FOREIGN_STEPS if self.foreign else Options.steps
