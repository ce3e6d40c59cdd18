"""Episodes of a stochastic policy, x′ = D + k·ε̂ + s·z, as every policy-gradient objective collects them."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from diffusers.schedulers.scheduling_edm_euler import EDMEulerScheduler
from torch import Tensor

from pipeline.diffusion.ddim import DDIMSampler
from pipeline.diffusion.denoiser import Denoiser
from pipeline.diffusion.guidance import Guide
from pipeline.diffusion.sampling import denoising_steps
from pipeline.diffusion.schedulers import NOISY_ABOVE, Transition, coefficient_preserving, lookahead
from pipeline.diffusion.transfer import send
from pipeline.settings.options import Options
from pipeline.training.models import Models

SETTLED = 0.4  # the σ below which guidance changes next to nothing
FINISHED = 0.2  # the σ below which a step passes a change in the image almost as it is
FAR_SHARE = 0.25  # of the batches, if there is a `far_guidance`


@dataclass(frozen=True)
class Exploration:
    coefficients: Callable[[int, Tensor, Tensor], tuple[Tensor, Tensor]]  # k and s, from a step's index, σ and σ′
    guidance: float = 1.0
    second_order: bool = False
    shared_start: bool = False  # a group has one first noise, so its members differ only by their actions
    sigma_range: Mapping[str, float] = field(default_factory=dict)  # in place of an EDM checkpoint's own
    steps: int | None = None  # in place of the setting
    far: bool = False  # its guidance is beyond `max_guidance`, where a gradient that leaves out D_∅ points astray

    @classmethod
    def like_sampling(cls, task: Models, generator: torch.Generator) -> "Exploration":
        """Users' own sampler, with noise in its early steps, so that what is learned shows in their samples.

        Its guidance and steps are drawn anew each time, or what is learned would hold for one setting alone.
        """
        config = task.config
        steps = config.steps + int(torch.randint(config.extra_steps + 1, (), generator=generator))
        share, trained = torch.rand((), generator=generator).item(), trained_steps(task, steps)
        far = config.far_guidance > config.max_guidance and torch.rand((), generator=generator).item() < FAR_SHARE
        low, high = (config.max_guidance, config.far_guidance) if far else (config.min_guidance, config.max_guidance)
        guidance = low * math.pow(high / low, share)

        def coefficients(i: int, sigma: Tensor, next_sigma: Tensor) -> tuple[Tensor, Tensor]:
            return coefficient_preserving(next_sigma, config.noise if i in trained else 0)

        second_order = not isinstance(task.scheduler, DDIMSampler)
        return cls(coefficients, guidance, second_order, shared_start=True, steps=steps, far=far)


def trained_steps(task: Models, steps: int) -> range:
    """The steps that add noise. After them an image's shape is settled."""
    sigmas = first_order_sampler(task, steps)[0].sigmas[:-2]
    end = max(1, int((sigmas >= NOISY_ABOVE).sum()))
    return range(max(0, end - task.config.trained_steps), end)


@dataclass(frozen=True)
class Rollouts:
    """The steps that added noise, indexed by group, member and step. The others have no density."""

    labels: Tensor  # (G, M, T)
    sigma: Tensor  # (G, M, T, 1, 1, 1)
    k: Tensor
    s: Tensor
    lookahead: Tensor
    x: Tensor  # (G, M, T, C, H, W)
    next_x: Tensor
    denoised: Tensor  # the guided prediction
    previous: Tensor  # the same one step earlier
    unconditional: Tensor
    guidance: float
    limit: float | None

    def changed(self, change: Callable[[Tensor], Tensor]) -> "Rollouts":
        return replace(self, **{name: change(v) for name, v in vars(self).items() if isinstance(v, Tensor)})  # type: ignore[arg-type]

    def __getitem__(self, index: Any) -> "Rollouts":
        return self.changed(lambda column: column[index])

    def predict(self, denoiser: Denoiser) -> Tensor:
        """The guided prediction at every step, with D_∅ too computed anew."""
        x, sigma, labels = (column.flatten(0, self.labels.ndim - 1) for column in (self.x, self.sigma, self.labels))
        return Guide(denoiser, labels, Options(self.guidance))(x, sigma).view_as(self.x)

    def predict_class(self, denoiser: Denoiser) -> Tensor:
        """The same for groups that share their start, which is denoised once. D_∅ is not taught, so it is kept."""
        groups, members, steps, *shape = self.x.shape
        columns = (torch.cat([c[:, 0, 0], c[:, :, 1:].flatten(0, 2)]) for c in (self.x, self.sigma, self.labels))
        first, later = denoiser(*columns).split([groups, groups * members * (steps - 1)])
        first = first[:, None, None].expand(groups, members, 1, *shape)
        conditional = torch.cat([first, later.view(groups, members, steps - 1, *shape)], 2)
        return torch.lerp(self.unconditional, conditional, self.guidance)

    def transition(self, denoised: Tensor) -> Transition:
        """The step that a model with that guided prediction takes."""
        aim = torch.lerp(self.previous, denoised, self.lookahead)
        return Transition.of(self.x, aim, self.sigma, self.k, self.s, self.limit)

    def kl(self, predicted: Tensor, reference: Denoiser) -> Tensor:
        """From each step with that prediction to the reference's. A group's first member stands for all."""
        first = self[:, :1]
        theirs = first.transition(first.predict_class(reference))
        return first.transition(predicted[:, :1]).kl(theirs).sum((-3, -2, -1))


def roll_out(
    task: Models, labels: Tensor, generator: torch.Generator, how: Exploration | None = None
) -> tuple[Rollouts, Tensor, Tensor]:
    """Episodes, their final images, and the guided predictions of the steps that added noise.

    If gradients are on, the last two can be differentiated with respect to the weights.
    """
    config, how = task.config, how or Exploration.like_sampling(task, generator)
    steps, shared = how.steps or config.steps, config.group_size if how.shared_start else 1
    scheduler, limit = first_order_sampler(task, steps, **how.sigma_range)
    sigmas = scheduler.sigmas
    coefficients = [how.coefficients(i, *sigmas[i : i + 2]) for i in range(steps)]
    noisy = [i for i, (_, s) in enumerate(coefficients) if s > 0]
    # Gradients skip the later steps. A foreign model is too costly to go back through any that add no noise.
    # Nor does a KL see those, so a policy that has one would learn to do its drifting there.
    unfinished = int((sigmas >= FINISHED).sum()) - 1
    last = noisy[-1] if task.model.foreign or config.limits_kl else max(noisy[-1], unfinished)
    differentiated = range(noisy[0], last + 1)
    passes_kept = len(differentiated) * (2 if how.far else 1)
    policy = replace(task.policy, rows_kept=task.policy.rows_kept // passes_kept)
    unconditionals: list[Tensor] = []

    def denoise(x: Tensor, sigma: Tensor) -> Tensor:
        i = len(unconditionals)
        every = shared if i <= noisy[0] else 1  # until then, a group's members are all the same
        guide = Guide(policy if i in noisy else policy.rough(), labels[::every], Options())
        with torch.set_grad_enabled(torch.is_grad_enabled() and i in differentiated):
            denoised = unconditional = guide.conditional(x[::every], sigma).repeat_interleave(every, 0)
        if how.guidance != 1 and (i in noisy or sigmas[i] >= SETTLED):
            with torch.set_grad_enabled(how.far and denoised.requires_grad):
                null_guide = replace(guide, denoiser=policy.rough() if how.shared_start else policy)
                unconditional = null_guide.unconditional(x[::every], sigma).repeat_interleave(every, 0)
            push = (how.guidance - 1) * (denoised - unconditional)
            denoised = denoised + (push if how.far else push.detach())  # which halves the cost
        unconditionals.append(unconditional.detach())
        return denoised + (x - x.detach()) if i > last and x.requires_grad else denoised

    noise = first_noise(task, len(labels) // shared, generator).repeat_interleave(shared, 0)
    rows, predictions, previous = [], [], None
    for i, step in enumerate(denoising_steps(denoise, scheduler, noise, steps, generator)):
        ahead = lookahead(sigmas, i) if how.second_order else torch.ones(())
        k, s, ahead = send(torch.stack([*coefficients[i], ahead]), task.device)
        previous = step.denoised if previous is None else previous
        transition = Transition.of(step.x, previous.lerp(step.denoised, ahead), step.sigma, k, s, limit)
        step.next_x = transition.mean
        if i in noisy:
            step.next_x = transition.sample(generator)
            scalars = (scalar.expand(len(labels), 1, 1, 1) for scalar in (step.sigma, k, s, ahead))
            rows.append((labels, *scalars, step.x, step.next_x, step.denoised, previous, unconditionals[i]))
            predictions.append(step.denoised)
        previous = step.denoised

    def by_group(column: Sequence[Tensor]) -> Tensor:
        return torch.stack(list(column), 1).unflatten(0, (-1, config.group_size))

    columns = (by_group(column).detach() for column in zip(*rows, strict=True))
    return Rollouts(*columns, guidance=how.guidance, limit=limit), step.next_x, by_group(predictions)  # type: ignore[misc, arg-type]


def first_order_sampler(task: Models, steps: int, **sigma_range: float) -> tuple[Any, float | None]:
    """It supplies the grid of σ. With it comes the limit to which DDIM clips its predictions."""
    if isinstance(task.scheduler, DDIMSampler):
        scheduler, limit = copy.copy(task.scheduler), task.scheduler.limit
    else:
        scheduler, limit = EDMEulerScheduler.from_config(task.scheduler.config, **sigma_range), None
    scheduler.set_timesteps(steps)
    return scheduler, limit


def first_noise(task: Models, count: int, generator: torch.Generator) -> Tensor:
    return send(torch.randn(count, *task.images.shape, generator=generator), task.device)


def reference_samples(task: Models, labels: Tensor, generator: torch.Generator) -> Tensor:
    """The images that the starting model draws, on the CPU. Unguided, it needs a step less."""
    plain, steps = Guide(task.reference.rough(), send(labels, task.device), Options(guidance=1)), task.model.steps - 1
    *_, last = denoising_steps(plain, task.scheduler, first_noise(task, len(labels), generator), steps, generator)
    return task.images.decode(last.next_x).cpu()
