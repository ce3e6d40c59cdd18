"""Styles of stroke. Each has a target that handwriting reaches: paid for ever more, a policy draws blobs or dust."""

from torch import Tensor

from pipeline.readers import strokes
from pipeline.readers.samples import Samples
from pipeline.rewards.reward import Measure, Reward

BOLD_WIDTH, THIN_WIDTH, WIDTH_TOLERANCE = (
    0.132,
    0.0696,
    0.0714,
)  # of the image's height; for a digit 3.7, 1.95, 2 pixels
LEAN, LEAN_TOLERANCE = 0.6, 1.0


def near(values: Tensor, target: float, within: float) -> Tensor:
    return (1 - (values - target).abs() / within).clamp(min=0)


def thickness(samples: Samples) -> Tensor:
    return strokes.thickness(samples.ink)


def slant(samples: Samples) -> Tensor:
    return strokes.slant(samples.ink)


def width_near(target: float) -> Measure:
    return lambda samples: near(thickness(samples) / samples.spec.height, target, WIDTH_TOLERANCE)


WIDTH_SENTENCE = "Its strokes were {before:.1f} pixels wide before and {after:.1f} after."
BOLD = Reward(width_near(BOLD_WIDTH), WIDTH_SENTENCE, thickness)
THIN = Reward(width_near(THIN_WIDTH), WIDTH_SENTENCE, thickness)
SLANTED = Reward(
    lambda samples: near(slant(samples), LEAN, LEAN_TOLERANCE),
    "Its slant was {before:.2f} before and {after:.2f} after.",
    slant,
)
