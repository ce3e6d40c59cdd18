"""Losses against drift."""

import math

import torch
from torch import Tensor

from pipeline.options import ALL_DIGITS, NULL_LABEL
from pipeline.seeds import stream
from pipeline.training.objective import Task
from pipeline.training.rollouts import reference_samples

EXAMPLES = 24  # of each digit


class Anchors:
    """Holds the denoiser to the reference where the reward has no business: fine detail, other digits and D_∅."""

    @torch.no_grad()
    def __init__(self, task: Task) -> None:
        self.task = task
        labels = torch.tensor(ALL_DIGITS * EXAMPLES, device=task.device)
        drawn = reference_samples(task, labels, stream("anchors", task.config.seed))
        # Every example stands for the null label, and those of digits not being taught for their own too.
        untaught = ~torch.isin(labels, torch.tensor(task.config.digits, device=task.device))
        self.examples = torch.cat([drawn, drawn[untaught]])
        self.labels = torch.cat([torch.full_like(labels, NULL_LABEL), labels[untaught]])

    def loss(self, finals: Tensor, labels: Tensor, generator: torch.Generator) -> Tensor:
        """|D − D_ref|², on rollouts noised again to σ from 0.05 to 1, and on the examples at any σ."""
        count, device = len(labels), self.task.device
        chosen = torch.randint(len(self.labels), (count,), generator=generator).to(device)
        low = torch.empty(count).uniform_(math.log(0.05), 0, generator=generator).exp()
        anywhere = torch.empty(count).log_normal_(1, 1, generator=generator)
        sigma = torch.cat([low, anywhere]).view(-1, 1, 1, 1).to(device)
        weights = torch.cat([1 / low, torch.full((count,), 2.0)]).to(device)

        x0, labels = torch.cat([finals, self.examples[chosen]]), torch.cat([labels, self.labels[chosen]])
        x = x0 + sigma * torch.randn(x0.shape, generator=generator).to(device)
        with torch.no_grad():
            target = self.task.reference(x, sigma, labels)
        return (weights * (self.task.policy(x, sigma, labels) - target).square().sum((1, 2, 3))).sum() / count
