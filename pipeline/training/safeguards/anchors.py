"""Losses against drift."""

import math

import torch
from torch import Tensor

from pipeline.system.seeds import stream
from pipeline.training.objective import Task
from pipeline.training.rollouts import first_order_sampler, reference_samples, trained_steps

DETAIL = (0.05, 1.0)  # the range of σ in which edges form and the last noise goes
EXAMPLE_WEIGHT, SUBJECT_WEIGHT = 2.0, 2.0  # against that of detail; the second is for the early steps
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

        # Rollouts are held at the noise levels that are not trained.
        self.bands = [(*DETAIL, 1.0)]
        if skipped := trained_steps(task).start:
            sigmas = first_order_sampler(task)[0].sigmas
            self.bands.append((sigmas[skipped - 1].item() / 2**0.5, sigmas[0].item(), SUBJECT_WEIGHT))

    def loss(self, finals: Tensor, labels: Tensor, generator: torch.Generator) -> Tensor:
        """|D − D_ref|², on rollouts noised again to a σ in each band, and on the examples at any σ."""
        count, device, parts = len(labels), self.task.device, []
        for low, high, weight in self.bands:
            sigma = torch.empty(count).uniform_(math.log(low), math.log(high), generator=generator).exp()
            parts.append((finals, labels, sigma, weight / sigma))
        if len(self.labels):
            chosen = torch.randint(len(self.labels), (count,), generator=generator).to(device)
            sigma = torch.empty(count).log_normal_(1, 1, generator=generator)
            parts.append((self.examples[chosen], self.labels[chosen], sigma, torch.full((count,), EXAMPLE_WEIGHT)))
        x0, labels, sigma, weights = (torch.cat(column).to(device) for column in zip(*parts, strict=True))
        x = x0 + sigma.view(-1, 1, 1, 1) * torch.randn(x0.shape, generator=generator).to(device)
        with torch.no_grad():
            target = self.task.reference(x, sigma, labels)
        return (weights * (self.task.policy(x, sigma, labels) - target).square().sum((1, 2, 3))).sum() / count
