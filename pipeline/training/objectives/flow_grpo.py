"""Flow-GRPO (Liu et al. 2025), in the fast variant of yifan123/flow_grpo. Its loss is DDPO's with a KL."""

import torch
from torch import Tensor

from pipeline.diffusion.schedulers import coefficient_preserving
from pipeline.training.objective import Batch, Objective
from pipeline.training.objectives.ddpo import DDPO

WINDOW = 3  # steps that add noise and are trained; the rest follow the ODE


class FlowGRPO(DDPO):
    average_gamma = Objective.average_gamma
    guided = False
    episodes_per_update = 24
    pooled_std = True

    def coefficients(self, i: int, sigma: Tensor, next_sigma: Tensor) -> tuple[Tensor, Tensor]:
        return coefficient_preserving(next_sigma, self.config.noise if i in self.window else 0)

    def collect(self, generator: torch.Generator) -> Batch:
        """The window lies anywhere in the first half of the steps."""
        start = int(torch.randint(max(0, self.config.steps // 2 - WINDOW) + 1, (), generator=generator))
        self.window = range(start, start + WINDOW)
        return super().collect(generator)
