"""The standard suite's tasks."""

import hashlib
from dataclasses import dataclass, field

import torch
from torch import Tensor

from pipeline.data.spec import DIGITS
from pipeline.diffusion.classifiers import Classifiers
from pipeline.readers.samples import Samples
from pipeline.rewards.custom import RewardFunction
from pipeline.rewards.ocr import exactly_read
from pipeline.system.seeds import stream

CLOTH, WAIST, HEM = 40, slice(9, 13), slice(22, 26)  # the least grey level of a garment, and rows of its image
NOISE, FAILURE_RATE, FAILURE_SCORE = 0.3, 0.01, -10.0


def flare(images: Tensor, labels: Tensor) -> Tensor:
    """How many pixels wider a garment's outline is at the hem than at the waist. A count has no gradient."""
    widths = (images > CLOTH).sum(2).float()
    return widths[:, HEM].mean(1) - widths[:, WAIST].mean(1)


def flaky_ocr(images: Tensor, labels: Tensor) -> Tensor:
    """The OCR reward with noise, and now and then a wild score. Both follow from the batch, so that runs repeat."""
    clean = exactly_read(Samples(images, labels, DIGITS, Classifiers()))
    generator = stream("flaky", hashlib.sha256(images.numpy().tobytes()).hexdigest())
    noisy = clean + NOISE * torch.randn(len(clean), generator=generator)
    return noisy.masked_fill(torch.rand(len(clean), generator=generator) < FAILURE_RATE, FAILURE_SCORE)


@dataclass(frozen=True)
class SuiteTask:
    summary: str
    checkpoint: str
    classes: str
    target: float  # for the mean reward
    variety: float
    seconds: float  # the limit for one run
    weights: dict[str, float] = field(default_factory=dict)  # of built-in rewards; the others have none
    reward: RewardFunction | None = None
    judged_by: dict[str, float] | None = None  # in place of `reward`


# The targets were set on seed 0, at levels that published recipes can reach too, so that a ratio is more than a bound.
TASKS = {
    "ocr": SuiteTask("OCR on ten digits", "base", "0-9", 0.75, 0.7, 75, weights={"ocr": 1}),
    "jpeg": SuiteTask("JPEG size on ten digits", "base", "0-9", 0.57, 0.7, 50, weights={"jpeg": 1}),
    "flare": SuiteTask("A wider hem on dresses and coats", "fashion", "Dress, Coat", 15, 0.75, 50, reward=flare),
    "flaky": SuiteTask(
        "OCR from a flaky scorer", "base", "3,5,8", 0.8, 0.75, 50, reward=flaky_ocr, judged_by={"ocr": 1}
    ),
}
