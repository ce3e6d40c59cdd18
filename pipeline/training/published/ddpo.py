"""Denoising Diffusion Policy Optimisation (Black et al. 2023), as in kvablack/ddpo-pytorch."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from pipeline.diffusion.edm import decode
from pipeline.options import Options
from pipeline.training.objective import Batch, Loss, Objective
from pipeline.training.policy_gradient import PIXELS, clipped_surrogate, group_advantages, ratio_metrics
from pipeline.training.published.episodes import explore

MAX_ADVANTAGE = 5


class DDPO(Objective):
    average_gamma = math.inf
    guidance = Options.guidance
    episodes_per_update = 16
    pooled_std = False

    def coefficients(self, i: int, sigma: Tensor, next_sigma: Tensor) -> tuple[Tensor, Tensor]:
        """Ancestral sampling: k = σ′²/σ and s = σ′√(1 − σ′²/σ²)."""
        return next_sigma**2 / sigma, next_sigma * (1 - (next_sigma / sigma) ** 2).sqrt()

    def collect(self, generator: torch.Generator) -> Batch:
        labels = self.labels(generator)
        self.steps, finals = explore(self.task, labels, self.coefficients, self.guidance, generator)
        scores = self.task.score(decode(finals), labels)
        advantages = group_advantages(scores.total, self.config.group_size, self.pooled_std)
        return Batch(scores, advantages.clamp(-MAX_ADVANTAGE, MAX_ADVANTAGE))

    def losses(self, batch: Batch, generator: torch.Generator) -> Iterator[Loss]:
        """One pass over the episodes, with log-probabilities averaged over pixels."""
        config, task = self.config, self.task
        order = torch.randperm(len(batch.advantages), generator=generator).to(task.device)
        for episodes in order.split(self.episodes_per_update):
            steps = self.steps[torch.isin(self.steps.episode, episodes)]
            new = steps.transition(task.policy, self.guidance)
            ratio = (new.log_prob(steps.next_x) - steps.log_prob).mean(PIXELS).exp()
            loss = clipped_surrogate(ratio, batch.advantages.to(task.device)[steps.episode], config.clip).mean()
            metrics = ratio_metrics(ratio, config.clip)
            if config.kl:
                kl = new.kl(steps.transition(task.reference, self.guidance))
                loss, metrics["kl"] = loss + config.kl * kl.mean(), kl.sum(PIXELS).mean()
            yield Loss(loss, metrics)
