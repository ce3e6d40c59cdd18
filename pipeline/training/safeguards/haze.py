"""A ceiling over haze: while backgrounds are dirtier than the starting model's, an image pays for its own."""

import torch
from torch import Tensor

from pipeline.readers import strokes
from pipeline.training.models import Models
from pipeline.training.safeguards.bonus import Bonus

LEAST_CEILING = 0.7  # in grey levels. Nobody can see so little
TRACKING_RATE = 0.2  # how fast the run's haze is followed


class HazeCeiling(Bonus):
    """Under the ceiling it does nothing, since a steady push against haze makes edges rough."""

    def __init__(self, models: Models, examples: Tensor) -> None:
        super().__init__(models)
        self.ceiling = strokes.haze(models.images.as_ink(examples)).mean().clamp(min=LEAST_CEILING)

    def __call__(self, images: Tensor, labels: Tensor, goodness: Tensor) -> Tensor:
        haze = strokes.haze(self.models.images.as_ink(images)) / self.ceiling
        before = self.state.get("recent", torch.zeros(()))
        self.state["recent"] = recent = before.lerp(haze.detach().mean(), TRACKING_RATE)
        if recent <= 1:
            return torch.zeros(len(images))
        # The logarithm spares a faint image, such as a dark garment, which is all haze.
        return -self.config.haze * (recent - 1).clamp(max=1) * haze.log1p()
