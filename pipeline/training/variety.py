"""A bonus against collapse: together, the samples should be spread like the starting model's good ones."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.diffusion.edm import decode
from pipeline.readers.classifier import shipped_classifier
from pipeline.training.critic import Critic
from pipeline.training.objective import Task
from pipeline.training.rollouts import reference_samples

RECENT, EXAMPLES = 48, 96  # kept of each digit
FIRST_DRAW, LATER_DRAW = 32, 24
PIXELS, FEATURE_SHARE = 14 * 14, 0.3
REPULSION, MAX_LACK = 10, 0.3
GOOD = 2 / 3  # the merit from which a sample counts in full
# Reading comes first: the floor starts this much lower, and the coverage at this share, over a digit's first rollouts.
EARLY_SLACK, EARLY_COVERAGE, EARLY_ROLLOUTS = 0.15, 0.3, 1200


def describe(images: Tensor) -> Tensor:
    """Coarse pixels, then the reward classifier's features."""
    coarse = F.avg_pool2d(images[:, None] / 255, 2).flatten(1)
    return torch.cat([coarse, shipped_classifier("reward").features(images)], 1)


def spread(points: Tensor) -> Tensor:
    return torch.pdist(points[:, :PIXELS]).mean()


def mean_distance(points: Tensor, others: Tensor) -> Tensor:
    """Without the matrix-product shortcut, whose gradient is noise where two points coincide."""
    return torch.cdist(points, others, compute_mode="donot_use_mm_for_euclid_dist").mean(1)


def coverage(points: Tensor, recent: Tensor, examples: Tensor, goodness: Tensor) -> Tensor:
    """Mean distance from recent samples, less that from the examples.

    If every sample raises this, the energy distance between the two sets falls (Székely and Rizzo 2013).
    A bad sample is only drawn to the examples, or it would be kept for being different.
    """
    parts = zip(examples.var(0).tensor_split([PIXELS]), (1 - FEATURE_SHARE, FEATURE_SHARE), strict=True)
    scale = torch.cat([(share / 2 / (part.sum() + 1e-3)).sqrt().expand_as(part) for part, share in parts])
    apart, astray = (mean_distance(points * scale, others * scale) for others in (recent, examples))
    return goodness * apart - astray


class Variety:
    """Its tensors live in the objective's `state`, one of each kind for each digit."""

    def __init__(self, task: Task, state: dict[str, Tensor], critic: Critic | None) -> None:
        self.task, self.state, self.critic = task, state, critic

    def draw_examples(self, generator: torch.Generator) -> None:
        """New samples of the starting model: at first of every digit, then of one that has few good ones."""
        state, digits = self.state, self.task.config.digits
        if f"merit.{digits[0]}" in state:
            need = torch.stack([1.02 - state[f"merit.{digit}"] for digit in digits]) ** 2
            labels = torch.tensor(digits)[torch.multinomial(need, 1, generator=generator)].repeat(LATER_DRAW)
        else:
            labels = torch.tensor(digits).repeat_interleave(FIRST_DRAW)
        images = decode(reference_samples(self.task, labels, generator)).cpu()
        for digit in labels.unique().tolist():
            self.admit(digit, images[labels == digit], generator)

    def admit(self, digit: int, images: Tensor, generator: torch.Generator) -> None:
        """Weighted reservoir sampling: an image's chance to be kept goes with the reward that the critic expects."""
        state, luck = self.state, torch.empty(len(images)).exponential_(generator=generator)
        pool = torch.cat([images, state.get(f"images.{digit}", images[:0])])
        luck = torch.cat([luck, state.get(f"luck.{digit}", luck[:0])])
        points = describe(pool)
        belief = shipped_classifier("reward").head(points[:, PIXELS:]).softmax(1)[:, digit]
        merit = self.critic(pool, torch.full((len(pool),), digit)).sigmoid() if self.critic else belief
        keep = (luck / (merit * belief**4)).argsort()[:EXAMPLES]
        natural = spread(points[: len(images)])
        state[f"spread.{digit}"] = state.get(f"spread.{digit}", natural).lerp(natural, 0.1)
        kept = {"images": pool[keep], "luck": luck[keep], "examples": points[keep], "merit": merit[keep].mean()}
        state |= {f"{name}.{digit}": tensor for name, tensor in kept.items()}

    def __call__(self, images: Tensor, labels: Tensor, merit: Tensor) -> Tensor:
        """The bonus of each image, whose `merit` is from 0 to 1. The images then count as recent."""
        points, goodness, bonus = describe(images), (merit / GOOD).clamp(max=1), torch.zeros(len(images))
        for digit in labels.unique().tolist():
            own = labels == digit
            bonus[own] = self.bonus(digit, points[own], goodness[own])
        return bonus

    def bonus(self, digit: int, points: Tensor, goodness: Tensor) -> Tensor:
        config, state = self.task.config, self.state
        examples, natural = state[f"examples.{digit}"], state[f"spread.{digit}"]
        # These very points are among the recent. Fleeing only older ones, they would all flee the same way.
        recent = torch.cat([points.detach(), state.get(f"recent.{digit}", examples)])[: max(RECENT, len(points))]
        rollouts = state.get(f"rollouts.{digit}", torch.zeros(())) + len(points)
        state |= {f"recent.{digit}": recent, f"rollouts.{digit}": rollouts}

        early = (1 - rollouts / EARLY_ROLLOUTS).clamp(min=0)
        floor = config.min_variety - EARLY_SLACK * early
        weight = config.coverage * (1 - (1 - EARLY_COVERAGE) * early * goodness)
        lack = (floor - spread(recent) / natural).clamp(0, MAX_LACK)
        repulsion = REPULSION * lack * goodness * mean_distance(points[:, :PIXELS], recent[:, :PIXELS]) / natural
        return weight * coverage(points, recent, examples, goodness) + repulsion
