"""Rollouts of a first-order policy x′ = D + k·ε̂ + s·z, as the published recipes collect them."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from diffusers.schedulers.scheduling_edm_euler import EDMEulerScheduler
from torch import Tensor

from pipeline.diffusion.edm import IMAGE_SHAPE, Denoiser
from pipeline.diffusion.sampling import denoising_steps
from pipeline.diffusion.schedulers import Transition
from pipeline.guidance import Guide
from pipeline.options import Options
from pipeline.training.objective import Task

Coefficients = Callable[[int, Tensor, Tensor], tuple[Tensor, Tensor]]  # k and s from the step's index, σ and σ′


@dataclass(frozen=True)
class Steps:
    """A row for each step that added noise. The others have no density."""

    episode: Tensor
    labels: Tensor
    sigma: Tensor
    k: Tensor
    s: Tensor
    x: Tensor
    next_x: Tensor
    log_prob: Tensor  # of each pixel, when it was drawn

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor) -> "Steps":
        return Steps(*(column[rows] for column in vars(self).values()))

    def transition(self, denoiser: Denoiser, guidance: float) -> Transition:
        guide = Guide(denoiser, self.labels, Options(guidance))
        return Transition.of(self.x, guide(self.x, self.sigma), self.sigma, self.k, self.s)


def explore(
    task: Task, labels: Tensor, coefficients: Coefficients, guidance: float, generator: torch.Generator, **grid: float
) -> tuple[Steps, Tensor]:
    """Episodes, each from its own noise, and their final images. `grid` changes the checkpoint's range of σ."""
    scheduler = EDMEulerScheduler.from_config(task.scheduler.config, **grid)
    noise = torch.randn(len(labels), *IMAGE_SHAPE, generator=generator).to(task.device)
    guide, rows = Guide(task.policy, labels, Options(guidance)), []
    for i, step in enumerate(denoising_steps(guide, scheduler, noise, task.config.steps, generator)):
        k, s = coefficients(i, step.sigma, step.next_sigma)
        transition = Transition.of(step.x, step.denoised, step.sigma, k, s)
        step.next_x = transition.sample(generator)
        if s > 0:
            scalars = (scalar.expand(len(labels), 1, 1, 1) for scalar in (step.sigma, k, s))
            episodes = torch.arange(len(labels), device=task.device)
            rows.append((episodes, labels, *scalars, step.x, step.next_x, transition.log_prob(step.next_x)))
    return Steps(*(torch.cat(column) for column in zip(*rows, strict=True))), step.next_x
