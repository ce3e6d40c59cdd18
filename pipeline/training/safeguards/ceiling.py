"""A ceiling on the KL, for a reward such as JPEG size, which pays for any drift."""

import torch
from torch import Tensor

from pipeline.training.models import Models, State

KL_RATE = 0.2  # how fast the KL is tracked. One batch's is noisy, and goes with the square of its guidance
PULL = 0.1  # the KL goes with the square of the weights' change, so an update takes back a fifth of its excess


class Ceiling:
    """While the KL is above `max_kl`, the weights are drawn back towards their start.

    A larger β would lower the KL too, but nearly all of its gradient comes from the last noisy step. Through the
    shared weights it bends the first steps, where a change costs almost no KL, until coats are pullovers.
    """

    def __init__(self, models: Models) -> None:
        self.models = models
        self.state: State = {}

    @torch.no_grad()
    def pull_back(self, kl: Tensor) -> None:
        models = self.models
        self.state["kl"] = recent = self.state.get("kl", kl).to(kl.device).lerp(kl, KL_RATE)
        share = 1 - (recent / models.config.max_kl).clamp(min=1) ** -PULL
        weights = zip(models.policy.network.parameters(), models.reference.network.parameters(), strict=True)
        for weight, start in weights:
            if weight.requires_grad:
                weight.lerp_(start, share)
