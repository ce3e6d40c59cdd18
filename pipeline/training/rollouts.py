"""Episodes of the stochastic policy that GRPO explores with."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from pipeline.diffusion.edm import CPU_BATCH, IMAGE_SHAPE, Denoiser
from pipeline.diffusion.sampling import Step, denoising_steps
from pipeline.diffusion.schedulers import EDMStochasticScheduler, Transition, coefficient_preserving
from pipeline.guidance import Guide
from pipeline.options import Options
from pipeline.training.objective import Task

SETTLED = 0.2  # the σ below which an image is all but finished


@dataclass(frozen=True)
class Rollouts:
    """The steps that added noise, indexed by group, member and step. The others have no density."""

    labels: Tensor  # (G, M, T)
    sigma: Tensor  # (G, M, T, 1, 1, 1)
    next_sigma: Tensor
    lookahead: Tensor
    x: Tensor  # (G, M, T, 1, 28, 28)
    next_x: Tensor
    previous: Tensor  # the guided prediction one step earlier
    conditional: Tensor
    unconditional: Tensor

    def select(self, groups: Tensor | slice, members: slice = slice(None)) -> "Rollouts":
        return Rollouts(*(column[groups, members] for column in vars(self).values()))

    def predict(self, denoiser: Denoiser) -> Tensor:
        """D_c at every step. A group's first state is shared, and is denoised once."""
        groups, members, steps = self.labels.shape
        columns = (torch.cat([c[:, 0, 0], c[:, :, 1:].flatten(0, 2)]) for c in (self.x, self.sigma, self.labels))
        first, later = denoiser(*columns).split([groups, groups * members * (steps - 1)])
        first = first[:, None, None].expand(groups, members, 1, *IMAGE_SHAPE)
        return torch.cat([first, later.view(groups, members, steps - 1, *IMAGE_SHAPE)], 2)

    def transition(self, conditional: Tensor, eta: float) -> Transition:
        """The step that a model predicting `conditional` takes. D_∅ is not being taught, so it is not recomputed."""
        guided = torch.lerp(self.unconditional, conditional, Options.guidance)
        aim = torch.lerp(self.previous, guided, self.lookahead)
        return Transition.of(self.x, aim, self.sigma, *coefficient_preserving(self.next_sigma, eta))


def roll_out(task: Task, labels: Tensor, generator: torch.Generator) -> tuple[Rollouts, Tensor, list[Tensor]]:
    """Episodes, their final images, and the guided prediction at each noisy step.

    Rollouts follow users' sampler, so what is learned shows in users' samples. If gradients
    are on, the final images can be differentiated with respect to those predictions.
    """
    config, size = task.config, task.config.group_size
    scheduler = EDMStochasticScheduler.from_config(task.scheduler.config, eta=config.noise)
    scheduler.set_timesteps(config.steps)
    noisy = sum(scheduler.eta_at(i) > 0 for i in range(config.steps))
    guide = Guide(task.policy, labels, Options())
    pairs: list[tuple[Tensor, Tensor]] = []

    def denoise(x: Tensor, sigma: Tensor) -> Tensor:
        if not pairs:
            with torch.no_grad():
                both = Guide(task.policy, labels[::size], Options()).both(x[::size], sigma)
            conditional, unconditional = (d.repeat_interleave(size, 0) for d in both)
            conditional.requires_grad_(torch.is_grad_enabled())
        elif sigma < SETTLED:  # the network barely changes x here, and guidance changes nothing
            with torch.no_grad():
                change = guide.conditional(x, sigma) - x
            return x + change
        else:
            conditional = frugally(task.policy, x, sigma, labels)
            with torch.no_grad():
                unconditional = guide.unconditional(x, sigma)
        pairs.append((conditional.detach(), unconditional))
        # Differentiating D_c alone halves the cost.
        return conditional + (Options.guidance - 1) * (conditional.detach() - unconditional)

    # A group shares its first noise, so its members differ only by the actions that they took.
    noise = torch.randn(config.groups, *IMAGE_SHAPE, generator=generator).repeat_interleave(size, 0)
    steps = list(denoising_steps(denoise, scheduler, noise.to(task.device), config.steps, generator))
    rows = []
    for i, (step, pair) in enumerate(zip(steps[:noisy], pairs, strict=False)):
        scalars = (step.sigma, step.next_sigma, scheduler.lookahead(i).to(task.device))
        columns = (scalar.expand(len(labels), 1, 1, 1) for scalar in scalars)
        rows.append((labels, *columns, step.x, step.next_x, steps[max(i - 1, 0)].denoised, *pair))
    stacked = (torch.stack(column, 1).detach().unflatten(0, (-1, size)) for column in zip(*rows, strict=True))
    return Rollouts(*stacked), steps[-1].next_x, [step.denoised for step in steps[:noisy]]


def frugally(denoiser: Denoiser, x: Tensor, sigma: Tensor, labels: Tensor) -> Tensor:
    """For a large batch, activations are computed again in the backward pass and not kept."""
    if len(x) <= CPU_BATCH or not x.is_cpu:
        return denoiser(x, sigma, labels)
    batches = zip(x.split(CPU_BATCH), labels.split(CPU_BATCH), strict=True)
    return torch.cat([checkpoint(denoiser, some, sigma, theirs, use_reentrant=False) for some, theirs in batches])


def unguided_steps(
    task: Task, denoiser: Denoiser, labels: Tensor, steps: int, generator: torch.Generator
) -> Iterator[Step]:
    """Plain conditional sampling with the checkpoint's own solver."""
    noise = torch.randn(len(labels), *IMAGE_SHAPE, generator=generator).to(task.device)
    plain = Guide(denoiser, labels.to(task.device), Options(guidance=1))
    return denoising_steps(plain, task.scheduler, noise, steps, generator)


def reference_samples(task: Task, labels: Tensor, generator: torch.Generator) -> Tensor:
    """What the starting model writes."""
    *_, last = unguided_steps(task, task.reference, labels, 5, generator)
    return last.next_x
