"""Drawing batches from a data set, and making more of a small one."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.data.dataset import Split
from pipeline.data.spec import ImageSpec, channels_first

FEW_IMAGES = 20_000  # fewer than this, and the U-Net would learn them by heart
# Standard deviations, with the image 2 wide. The samples show whatever is done here, so it is mild.
AFFINE, BEND, BEND_POINTS = 0.05, 0.035, 4


class Batch(NamedTuple):
    images: Tensor  # from 0 to 255
    labels: Tensor


@dataclass(frozen=True)
class Batches:
    split: Split
    spec: ImageSpec
    size: int
    augment: bool

    def draw(self, generator: torch.Generator, device: torch.device) -> Batch:
        rows = torch.randint(len(self.split.labels), (self.size,), generator=generator)
        images, labels = (torch.from_numpy(column)[rows].to(device) for column in self.split)
        if not self.augment:
            return Batch(images, labels)
        if self.spec.ink:
            return Batch(warped(images, AFFINE, BEND, generator), labels)
        # A photograph may be mirrored, but a bent one looks wrong. Classes of one character may be writing.
        if not any(len(name) == 1 for name in self.spec.classes):
            mirrored = torch.rand(self.size, *[1] * (images.ndim - 1), generator=generator).to(device) < 0.5
            images = images.flip(2).where(mirrored, images)
        return Batch(warped(images, AFFINE, 0, generator), labels)


def warped(images: Tensor, affine: float, bend: float, generator: torch.Generator) -> Tensor:
    """Each by its own affine map and smooth bend. Bicubic, or the model would learn to draw the blur."""
    pixels, count = channels_first(images).float(), len(images)
    with torch.autocast(images.device.type, enabled=False):
        maps = torch.eye(2, 3) + affine * torch.randn(count, 2, 3, generator=generator)
        grid = F.affine_grid(maps.to(images.device), list(pixels.shape), align_corners=False)
        if bend:
            shifts = bend * torch.randn(count, 2, BEND_POINTS, BEND_POINTS, generator=generator).to(images.device)
            grid = grid + F.interpolate(shifts, pixels.shape[2:], mode="bilinear", align_corners=True).movedim(1, 3)
        moved = F.grid_sample(pixels, grid, "bicubic", "border", align_corners=False)
    return moved.clamp(0, 255).movedim(1, 3).squeeze(3)
