"""Losses against drift."""

import math

import torch
from torch import Tensor

from pipeline.system.seeds import stream
from pipeline.training.objective import Task
from pipeline.training.rollouts import reference_samples

EXAMPLES_PER_ROLLOUT = 5  # of one iteration, so that a costly model with small batches draws few


class Anchors:
    """Holds the denoiser to the reference where the reward has no business: fine detail, other classes and D_∅."""

    @torch.no_grad()
    def __init__(self, task: Task) -> None:
        self.task, config, spec = task, task.config, task.images
        held = [label for label in spec.labels if label not in config.chosen or spec.null_label is not None]
        each = math.ceil(EXAMPLES_PER_ROLLOUT * config.groups * config.group_size / max(1, len(held)))
        labels = torch.tensor(held * each, dtype=torch.long, device=task.device)
        drawn = reference_samples(task, labels, stream("anchors", config.seed)) if held else labels
        untaught = ~torch.isin(labels, torch.tensor(config.chosen, device=task.device))
        self.examples, self.labels = drawn[untaught], labels[untaught]
        if spec.null_label is not None:  # every example stands for it
            self.examples = torch.cat([drawn, self.examples])
            self.labels = torch.cat([torch.full_like(labels, spec.null_label), self.labels])

    def loss(self, finals: Tensor, labels: Tensor, generator: torch.Generator) -> Tensor:
        """|D − D_ref|², on rollouts noised again to σ from 0.05 to 1, and on the examples at any σ."""
        count, device = len(labels), self.task.device
        low = torch.empty(count).uniform_(math.log(0.05), 0, generator=generator).exp()
        x0, sigma, weights = finals, low, 1 / low
        if len(self.labels):
            chosen = torch.randint(len(self.labels), (count,), generator=generator).to(device)
            x0, labels = torch.cat([finals, self.examples[chosen]]), torch.cat([labels, self.labels[chosen]])
            sigma = torch.cat([low, torch.empty(count).log_normal_(1, 1, generator=generator)])
            weights = torch.cat([weights, torch.full((count,), 2.0)])
        sigma, weights = sigma.view(-1, 1, 1, 1).to(device), weights.to(device)
        x = x0 + sigma * torch.randn(x0.shape, generator=generator).to(device)
        with torch.no_grad():
            target = self.task.reference(x, sigma, labels)
        return (weights * (self.task.policy(x, sigma, labels) - target).square().sum((1, 2, 3))).sum() / count
