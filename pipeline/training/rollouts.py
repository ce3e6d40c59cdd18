"""Episodes of the stochastic policy, and how they rank within their groups."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.diffusion.edm import IMAGE_SHAPE
from pipeline.diffusion.guidance import Guide
from pipeline.diffusion.sampling import denoising_steps
from pipeline.diffusion.schedulers import EDMStochasticScheduler, Transition
from pipeline.options import Options
from pipeline.training.objective import Task

# Users' default guidance, less the last step, where it changes nothing and would cost a pass.
GUIDANCE = Options(method="interval", interval_low=0.2, interval_high=100)


@dataclass(frozen=True)
class Rollouts:
    """The steps that added noise, indexed by rollout and then by step. The others have no density."""

    labels: Tensor  # (N, T)
    sigma: Tensor  # (N, T, 1, 1, 1)
    next_sigma: Tensor
    lookahead: Tensor
    x: Tensor  # (N, T, 1, 28, 28)
    next_x: Tensor
    previous: Tensor  # the guided prediction one step earlier
    conditional: Tensor
    unconditional: Tensor

    def select(self, rows: Tensor | slice) -> "Rollouts":
        """All steps of those rollouts, as one flat batch."""
        return Rollouts(*(column[rows].flatten(0, 1) for column in vars(self).values()))

    def transition(self, conditional: Tensor, eta: float) -> Transition:
        """The step that a model predicting `conditional` takes. D_∅ is not being taught, so it is not recomputed."""
        guided = torch.lerp(self.unconditional, conditional, GUIDANCE.guidance)
        return Transition.of(
            self.x, torch.lerp(self.previous, guided, self.lookahead), self.sigma, self.next_sigma, eta
        )


def roll_out(task: Task, labels: Tensor, generator: torch.Generator) -> tuple[Rollouts, Tensor]:
    """Episodes and their final images. Rollouts follow users' sampler, so what is learned shows in users' samples."""
    config, guide = task.config, Guide(task.policy, labels, GUIDANCE)
    scheduler = EDMStochasticScheduler.from_config(task.scheduler.config, eta=config.noise)
    scheduler.set_timesteps(config.steps)
    noisy = sum(scheduler.eta_at(i) > 0 for i in range(config.steps))
    pairs: list[tuple[Tensor, ...]] = []

    def denoise(x: Tensor, sigma: Tensor) -> Tensor:
        if len(pairs) == noisy:
            return guide(x, sigma)
        pairs.append(guide.both(x, sigma))
        return torch.lerp(pairs[-1][1], pairs[-1][0], GUIDANCE.guidance)

    # A group shares its first noise, so its members differ only by the actions that they took.
    noise = torch.randn(config.groups, *IMAGE_SHAPE, generator=generator).repeat_interleave(config.group_size, 0)
    steps = list(denoising_steps(denoise, scheduler, noise.to(task.device), config.steps, generator))
    rows = []
    for i, (step, pair) in enumerate(zip(steps, pairs, strict=False)):
        scalars = (step.sigma, step.next_sigma, scheduler.lookahead(i).to(task.device))
        columns = (scalar.expand(len(labels), 1, 1, 1) for scalar in scalars)
        rows.append((labels, *columns, step.x, step.next_x, steps[max(i - 1, 0)].denoised, *pair))
    return Rollouts(*(torch.stack(column, 1) for column in zip(*rows, strict=True))), steps[-1].next_x


def reference_samples(task: Task, labels: Tensor, generator: torch.Generator) -> Tensor:
    """What the starting model writes, unguided and in few steps."""
    noise = torch.randn(len(labels), *IMAGE_SHAPE, generator=generator).to(task.device)
    plain = Guide(task.reference, labels.to(task.device), Options(guidance=1))
    *_, last = denoising_steps(plain, task.scheduler, noise, 5, generator)
    return last.next_x


def group_advantages(rewards: Tensor, group_size: int) -> Tensor:
    """A = (r − the group's mean)/std.

    The std is over all groups, or the slight differences in a group that has mastered its digit
    would count as much as reading against not reading.
    """
    groups = rewards.double().view(-1, group_size)
    centred = (groups - groups.mean(1, keepdim=True)).flatten()
    return (centred / centred.std().clamp(min=1e-4)).float()
