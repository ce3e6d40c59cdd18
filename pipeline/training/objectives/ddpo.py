"""Denoising Diffusion Policy Optimisation (Black et al. 2023), as in kvablack/ddpo-pytorch."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from pipeline.training.objective import Batch, Loss, Objective
from pipeline.training.policy_gradient import IMAGE_AXES, clipped_surrogate, group_advantages, ratio_metrics
from pipeline.training.rollouts import Exploration, roll_out

MAX_ADVANTAGE = 5


class DDPO(Objective):
    average_gamma = math.inf
    guided = True
    episodes_per_update = 16
    pooled_std = False

    def coefficients(self, i: int, sigma: Tensor, next_sigma: Tensor) -> tuple[Tensor, Tensor]:
        """Ancestral sampling: k = σ′²/σ and s = σ′√(1 − σ′²/σ²)."""
        return next_sigma**2 / sigma, next_sigma * (1 - (next_sigma / sigma) ** 2).sqrt()

    def collect(self, generator: torch.Generator) -> Batch:
        task, labels = self.task, self.labels(generator)
        how = Exploration(self.coefficients, task.model.guidance if self.guided else 1)
        rollouts, finals, _ = roll_out(task, labels, generator, how)
        self.episodes = rollouts.changed(lambda column: column.flatten(0, 1))
        scores = task.score(task.images.decode(finals), labels)
        advantages = group_advantages(scores.total, self.config.group_size, self.pooled_std)
        return Batch(scores, advantages.clamp(-MAX_ADVANTAGE, MAX_ADVANTAGE))

    def losses(self, batch: Batch, generator: torch.Generator) -> Iterator[Loss]:
        """One pass over the episodes, with log-probabilities averaged over pixels."""
        config, task = self.config, self.task
        order = torch.randperm(len(batch.advantages), generator=generator).to(task.device)
        for rows in order.split(self.episodes_per_update):
            steps = self.episodes[rows]
            old, new = steps.transition(steps.denoised), steps.transition(steps.predict(task.policy))
            ratio = (new.log_prob(steps.next_x) - old.log_prob(steps.next_x)).mean(IMAGE_AXES).exp()
            loss = clipped_surrogate(ratio, batch.advantages.to(task.device)[rows, None], config.clip).mean()
            metrics = ratio_metrics(ratio, config.clip)
            if config.kl:
                kl = new.kl(steps.transition(steps.predict(task.reference)))
                loss, metrics["kl"] = loss + config.kl * kl.mean(), kl.sum(IMAGE_AXES).mean()
            yield Loss(loss, metrics)
