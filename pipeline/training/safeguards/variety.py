"""A bonus against collapse: together, the samples should be spread like the starting model's good ones."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.data.spec import channels_first
from pipeline.readers.classifier import Classifier
from pipeline.training.critic import Critic
from pipeline.training.objective import State, Task
from pipeline.training.rollouts import reference_samples

RECENT, EXAMPLES = 48, 96  # kept of each class
FIRST_DRAW, LATER_DRAW = 32, 24  # of a class, at most; a run with small batches draws fewer
COARSE_SIDE, FEATURE_SHARE = 14, 0.3
REPULSION, MAX_LACK = 10, 0.3
GOOD = 2 / 3  # the scaled reward from which a sample counts in full
BELIEF_POWER = 4  # an example that the classifier doubts is all but never kept
LEAST_NEED = 0.02  # so that a class whose examples are all good is still drawn now and then
# The reward comes first: over a class's first rollouts, the floor starts this much lower and coverage at this share.
EARLY_SLACK, EARLY_COVERAGE, EARLY_ROLLOUTS = 0.15, 0.3, 1200


def mean_distance(points: Tensor, others: Tensor) -> Tensor:
    """Without the matrix-product shortcut, whose gradient is noise where two points coincide."""
    return torch.cdist(points, others, compute_mode="donot_use_mm_for_euclid_dist").mean(1)


class Variety:
    """`state` has one tensor of each kind for each class. A point is an image's coarse pixels, then its features."""

    def __init__(self, task: Task, critic: Critic | None) -> None:
        self.task, self.critic = task, critic
        self.state: State = {}
        self.coarse = min(COARSE_SIDE, task.images.height), min(COARSE_SIDE, task.images.width)
        self.pixel_count = task.images.channels * self.coarse[0] * self.coarse[1]
        self.classifier = task.score.classifiers.network("reward", Classifier) if task.model.has_classifiers else None

    def points(self, images: Tensor) -> Tensor:
        coarse = F.adaptive_avg_pool2d(channels_first(images) / 255, self.coarse).flatten(1)
        return torch.cat([coarse, self.classifier.features(images)], 1) if self.classifier else coarse

    def spread(self, points: Tensor) -> Tensor:
        return torch.pdist(points[:, : self.pixel_count]).mean()

    def draw_examples(self, generator: torch.Generator) -> None:
        """New samples of the starting model: at first of every class, then of one that has few good ones."""
        state, config = self.state, self.task.config
        taught, rollouts = torch.tensor(config.chosen), config.groups * config.group_size
        if f"quality.{config.chosen[0]}" in state:
            if not config.coverage and all(len(state[f"keys.{label}"]) == EXAMPLES for label in config.chosen):
                return  # the floor needs only their spread
            need = torch.stack([1 + LEAST_NEED - state[f"quality.{label}"] for label in config.chosen]) ** 2
            count = max(2, min(LATER_DRAW, rollouts // 2))
            labels = taught[torch.multinomial(need, 1, generator=generator)].repeat(count)
        else:
            labels = taught.repeat_interleave(min(FIRST_DRAW, 2 * rollouts))
        images = self.task.images.decode(reference_samples(self.task, labels, generator)).cpu()
        for label in labels.unique().tolist():
            self.admit(label, images[labels == label], generator)

    def admit(self, label: int, images: Tensor, generator: torch.Generator) -> None:
        """Weighted reservoir sampling: an image's chance to be kept goes with the reward that the critic expects."""
        state, keys = self.state, torch.empty(len(images)).exponential_(generator=generator)
        pool = torch.cat([images, state.get(f"images.{label}", images[:0])])
        keys = torch.cat([keys, state.get(f"keys.{label}", keys[:0])])
        points = torch.cat([new := self.points(images), state.get(f"examples.{label}", new[:0])])
        belief = torch.ones(len(pool))
        if self.classifier:
            belief = self.classifier.head(points[:, self.pixel_count :]).softmax(1)[:, label]
        quality = self.critic(pool, torch.full((len(pool),), label)).sigmoid() if self.critic else belief
        keep = (keys / (quality * belief**BELIEF_POWER)).argsort()[:EXAMPLES]
        natural = self.spread(new)
        state[f"spread.{label}"] = state.get(f"spread.{label}", natural).lerp(natural, 0.1)
        kept = {"images": pool[keep], "keys": keys[keep], "examples": points[keep], "quality": quality[keep].mean()}
        state |= {f"{name}.{label}": tensor for name, tensor in kept.items()}

    def __call__(self, images: Tensor, labels: Tensor, scaled_rewards: Tensor) -> Tensor:
        """The bonus of each image, whose reward is scaled from 0 to 1. The images then count as recent."""
        points, goodness, bonus = self.points(images), (scaled_rewards / GOOD).clamp(max=1), torch.zeros(len(images))
        for label in labels.unique().tolist():
            own = labels == label
            bonus[own] = self.bonus(label, points[own], goodness[own])
        return bonus

    def bonus(self, label: int, points: Tensor, goodness: Tensor) -> Tensor:
        config, state, pixels = self.task.config, self.state, slice(self.pixel_count)
        examples, natural = state[f"examples.{label}"], state[f"spread.{label}"].clamp(min=1e-6)
        # These very points are among the recent. Fleeing only older ones, they would all flee the same way.
        recent = torch.cat([points.detach(), state.get(f"recent.{label}", examples)])[: max(RECENT, len(points))]
        rollouts = state.get(f"rollouts.{label}", torch.zeros(())) + len(points)
        state |= {f"recent.{label}": recent, f"rollouts.{label}": rollouts}

        early = (1 - rollouts / EARLY_ROLLOUTS).clamp(min=0)
        floor = config.min_variety - EARLY_SLACK * early
        weight = config.coverage * (1 - (1 - EARLY_COVERAGE) * early * goodness)
        lack = (floor - self.spread(recent) / natural).clamp(0, MAX_LACK)
        repulsion = REPULSION * lack * goodness * mean_distance(points[:, pixels], recent[:, pixels]) / natural
        return weight * self.energy_gain(points, recent, examples, goodness) + repulsion

    def energy_gain(self, points: Tensor, recent: Tensor, examples: Tensor, goodness: Tensor) -> Tensor:
        """Mean distance from recent samples, less that from the examples.

        If every sample raises this, the energy distance between the two sets falls (Székely and Rizzo 2013).
        A bad sample is only drawn to the examples, or it would be kept for being different.
        """
        parts = zip(examples.var(0).tensor_split([self.pixel_count]), (1 - FEATURE_SHARE, FEATURE_SHARE), strict=True)
        scale = torch.cat([(share / 2 / (part.sum() + 1e-3)).sqrt().expand_as(part) for part, share in parts])
        apart, astray = (mean_distance(points * scale, others * scale) for others in (recent, examples))
        return goodness * apart - astray
