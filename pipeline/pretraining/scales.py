"""What a data set's statistics decide: how its pixels are scaled, and over what range of noise it is learned."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from pipeline.data.dataset import Dataset
from pipeline.data.spec import ImageSpec
from pipeline.diffusion.schedulers import SAMPLERS, Scheduler

SAMPLE = 2000  # images are enough for these
SIGMA_MIN = 0.05  # higher than EDM's 0.002, on which a grid of a few steps wastes its end
DROWNING = 4.4  # σ_max over the spread along the data's main direction, which the first noise must hide
SNAP = 16  # grey levels from black or white, within which paper or ink counts as that


@dataclass(frozen=True)
class Scales:
    sigma_data: float
    sigma_max: float

    @classmethod
    def of(cls, data: Dataset) -> "Scales":
        x = torch.from_numpy(some_of(data.train.images)).flatten(1) / 127.5
        centred = x - x.mean(0)
        direction = centred[centred.norm(dim=1).argmax()]
        for _ in range(30):  # power iteration
            direction = torch.nn.functional.normalize(centred.T @ (centred @ direction), dim=0)
        spread = (centred @ direction).square().mean().sqrt().item()
        return cls(max(0.1, round(x.std().item(), 1)), float(max(5, round(DROWNING * spread))))

    @property
    def log_sigma(self) -> tuple[float, float]:
        """The mean and standard deviation of ln σ in training. It leans to high σ, where shapes are decided."""
        low, high = math.log(SIGMA_MIN), math.log(self.sigma_max)
        return (low + high) / 2 + 0.3, (high - low) / 4.6

    def scheduler(self) -> Scheduler:
        return SAMPLERS["dpm++"](sigma_min=SIGMA_MIN, sigma_max=self.sigma_max, sigma_data=self.sigma_data)


def some_of(images: np.ndarray) -> np.ndarray:
    return images[:: math.ceil(len(images) / SAMPLE)]


def spec_of(data: Dataset) -> ImageSpec:
    """x is scaled so that its mean is 0."""
    images = data.train.images
    height, width, channels = (*images.shape[1:], 1)[:3]
    black = -round(float(images.mean()) / 127.5, 2)
    return ImageSpec(height, width, channels, data.classes, len(data.classes) or None, black, ink_of(data))


def ink_of(data: Dataset) -> tuple[int, int] | None:
    """The grey levels of the paper, and of the strongest ink in a typical image."""
    if data.ink is None:
        return None
    grey = (
        some_of(data.train.images).reshape(-1, *data.train.images.shape[1:3], data.train.images[0, 0, 0].size).mean(3)
    )
    border = np.concatenate([grey[:, 0], grey[:, -1], grey[:, :, 0], grey[:, :, -1]], 1)
    strongest = grey.max((1, 2)) if data.ink == "light" else grey.min((1, 2))
    paper, pen = (round(float(np.median(levels))) for levels in (border, strongest))
    paper, pen = (0 if level < SNAP else 255 if level > 255 - SNAP else level for level in (paper, pen))
    return (paper, pen) if paper != pen else None
