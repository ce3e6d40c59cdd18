"""A bonus against collapse: for being where the starting model writes and the policy lately has not."""

import math

import torch
from torch import Tensor

from pipeline.diffusion.edm import decode
from pipeline.readers.classifier import shipped_classifier
from pipeline.training.objective import Task
from pipeline.training.rewards import Samples
from pipeline.training.rollouts import reference_samples

NEIGHBOURS = 5
RECENT, EXAMPLES = 128, 256  # kept for each digit
DRAWN = 32  # examples in each iteration until there are enough, so that a run starts at once
PIXELS, FEATURE_SHARE = 28 * 28, 0.3
# At 1 the bonus would estimate −log(p_policy / p_start), but so few neighbours then favour the commonest shapes.
PULL = 0.6


def describe(images: Tensor) -> Tensor:
    """Pixels, then the reward classifier's features."""
    return torch.cat([images.flatten(1) / 255, shipped_classifier("reward").features(images)], 1).half()


def rarity(points: Tensor, recent: Tensor, examples: Tensor) -> Tensor:
    """ln(distance to the nearest recent rollouts) − PULL·ln(distance to the starting model's nearest examples).

    The first term alone pays for scribbles, since nothing is rarer.
    """
    variances = examples.float().var(0)
    scale = torch.full_like(variances, (1 - FEATURE_SHARE) / (variances[:PIXELS].sum().item() + 1e-3))
    scale[PIXELS:] = FEATURE_SHARE / (variances[PIXELS:].sum() + 1e-3)

    def log_distance(pool: Tensor) -> Tensor:
        distances = torch.cdist(points * scale.sqrt(), pool * scale.sqrt())
        return (distances.topk(min(NEIGHBOURS, len(pool)), largest=False).values.mean(1) + 1e-3).log()

    return log_distance(recent) - PULL * log_distance(examples)


def rarity_bonus(task: Task, state: dict[str, Tensor], samples: Samples, generator: torch.Generator) -> Tensor:
    """With mean 0 for each digit. The examples and the recent rollouts are kept in `state`."""
    digits = task.config.digits

    def remember(name: str, points: Tensor, limit: int) -> None:
        state[name] = torch.cat([points, state.get(name, points[:0])])[:limit]

    if len(state.get(f"examples.{digits[0]}", ())) < EXAMPLES:
        labels = torch.tensor(digits).repeat_interleave(math.ceil(DRAWN / len(digits)))
        drawn = describe(decode(reference_samples(task, labels, generator)).cpu())
        for digit in digits:
            remember(f"examples.{digit}", drawn[labels == digit], EXAMPLES)

    points, bonus = describe(samples.images), torch.zeros(len(samples.labels))
    for digit in samples.labels.unique().tolist():
        own = samples.labels == digit
        if f"recent.{digit}" in state:  # not this iteration's: a group's members are alike by design
            values = rarity(points[own], state[f"recent.{digit}"], state[f"examples.{digit}"])
            bonus[own] = values - values.mean()
        remember(f"recent.{digit}", points[own], RECENT)
    return bonus
