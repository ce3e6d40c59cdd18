"""The built-in rewards. A line in `RewardWeights` gives one its flag, its slider and its curve.

Torch is not imported here, so that `legible --help` can list them.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, Field

if TYPE_CHECKING:
    from torch import Tensor

    from pipeline.training.scoring import Samples


def exactly_read(samples: "Samples") -> "Tensor":
    """+1 for exactly the digit, −0.1 for no text, else 0."""
    return samples.read - 0.1 * samples.unread


def belief_in_tiers(samples: "Samples") -> "Tensor":
    """If the classifier names the digit: 0.5 above 99% belief, 0.4 above 95%, else 0.1."""
    named = samples.probabilities.argmax(1) == samples.labels
    return named * (0.1 + 0.3 * (samples.belief > 0.95) + 0.1 * (samples.belief > 0.99))


def near(values: "Tensor", target: float, within: float) -> "Tensor":
    """A style has a target that real handwriting reaches. Paid for ever more, a policy draws blobs or dust."""
    return (1 - (values - target).abs() / within).clamp(min=0)


def weight(default: float, description: str) -> Any:
    return Field(default, ge=0, le=5, description=description)


class RewardWeights(BaseModel):
    ocr: Annotated[float, exactly_read] = weight(1.0, "Reward when Tesseract reads exactly the digit asked for.")
    classifier: Annotated[float, lambda s: s.belief] = weight(0.5, "Reward for a CNN's belief that it is that digit.")
    tiered: Annotated[float, belief_in_tiers] = weight(0.0, "That belief in the first experiment's steps, up to 0.5.")
    bold: Annotated[float, lambda s: near(s.thickness, 3.7, within=2)] = weight(0.0, "Reward for thick strokes.")
    thin: Annotated[float, lambda s: near(s.thickness, 1.95, within=2)] = weight(0.0, "Reward for thin strokes.")
    slanted: Annotated[float, lambda s: near(s.slant, 0.6, within=1)] = weight(0.0, "Reward for leaning to the right.")


REWARDS: dict[str, Callable[["Samples"], "Tensor"]] = {
    name: next(item for item in field.metadata if callable(item)) for name, field in RewardWeights.model_fields.items()
}
