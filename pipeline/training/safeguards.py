"""What keeps a fine-tune looking like handwriting: a bonus against collapse, and anchors against drift."""

import math

import torch
from torch import Tensor

from pipeline.diffusion.edm import IMAGE_SHAPE
from pipeline.diffusion.guidance import Guide
from pipeline.diffusion.sampling import denoising_steps
from pipeline.diffusion.unet import NULL_LABEL
from pipeline.evaluation import reference
from pipeline.options import ALL_DIGITS, Options
from pipeline.seeds import stream
from pipeline.training.objective import Task
from pipeline.training.rewards import Samples

NEIGHBOURS = 3
RAREST = 0.8  # about where real digits lie; being stranger than that earns nothing
EXAMPLES = 24  # of each digit


def rarity(samples: Samples, recent: Samples) -> Tensor:
    """Distance to the nearest of `recent` with the same digit, over the mean distance between real ones.

    `recent` starts with `samples` themselves. A nearest-neighbour distance estimates entropy,
    where a mean distance would pay for two far-apart glyphs.
    """
    real, result = reference().test, torch.zeros(len(samples.labels))
    for digit in samples.labels.unique():
        own, pool = (s.images[s.labels == digit].flatten(1) / 255 for s in (samples, recent))
        nearest = torch.cdist(own, pool).topk(min(NEIGHBOURS + 1, len(pool)), largest=False).values[:, 1:].mean(1)
        relative = (nearest / real.isolation[real.labels == digit].mean()).clamp(max=RAREST)
        result[samples.labels == digit] = relative - relative.mean()
    return result


class Anchors:
    """Holds the denoiser to the reference where the reward has no business: fine detail, other digits and D_∅."""

    @torch.no_grad()
    def __init__(self, task: Task) -> None:
        self.task = task
        labels = torch.tensor(ALL_DIGITS * EXAMPLES, device=task.device)
        noise = torch.randn(len(labels), *IMAGE_SHAPE, generator=stream("anchors", task.config.seed))
        plain = Guide(task.reference, labels, Options(guidance=1))
        *_, last = denoising_steps(plain, task.scheduler, noise.to(task.device), 4, stream("anchor steps"))
        # Every example stands for the null label, and those of digits not being taught for their own too.
        untaught = ~torch.isin(labels, torch.tensor(task.config.digits, device=task.device))
        self.examples = torch.cat([last.next_x, last.next_x[untaught]])
        self.labels = torch.cat([torch.full_like(labels, NULL_LABEL), labels[untaught]])

    def loss(self, finals: Tensor, labels: Tensor, generator: torch.Generator) -> Tensor:
        """|D − D_ref|², on rollouts noised again to σ from 0.05 to 1, and on the examples at any σ."""
        count, device = len(labels), self.task.device
        chosen = torch.randint(len(self.labels), (count,), generator=generator).to(device)
        low = torch.empty(count).uniform_(math.log(0.05), 0, generator=generator).exp()
        anywhere = torch.empty(count).log_normal_(1, 1, generator=generator)
        sigma = torch.cat([low, anywhere]).view(-1, 1, 1, 1).to(device)
        weights = torch.cat([1 / low, torch.ones(count)]).to(device)

        x0, labels = torch.cat([finals, self.examples[chosen]]), torch.cat([labels, self.labels[chosen]])
        x = x0 + sigma * torch.randn(x0.shape, generator=generator).to(device)
        with torch.no_grad():
            target = self.task.reference(x, sigma, labels)
        return (weights * (self.task.policy(x, sigma, labels) - target).square().sum((1, 2, 3))).sum() / count
