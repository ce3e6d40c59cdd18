"""Group Relative Policy Optimisation (Shao et al. 2024) on a denoiser."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from pipeline.diffusion.edm import decode
from pipeline.readers import strokes
from pipeline.training.anchors import Anchors
from pipeline.training.objective import Batch, Loss, Objective, Task
from pipeline.training.rarity import rarity_bonus
from pipeline.training.rollouts import group_advantages, roll_out

MINIBATCH = 32  # rollouts in an update
ANCHORED = 10  # of which this many are anchored
SHAPE_LAYERS = ("to_dense", "bottleneck", "from_dense")


def clipped_surrogate(ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """−min(ρA, clip(ρ, 1 ± ε)A)."""
    return -torch.min(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)


class GRPO(Objective):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.anchors = Anchors(task) if self.config.anchor else None
        if self.config.layers == "shape":  # the convolutions know what ink looks like, and stay as they are
            for name, parameter in task.policy.network.named_parameters():
                parameter.requires_grad_(name.startswith(SHAPE_LAYERS))

    def learning_rate(self, updates: int) -> float:
        """Falls as 1/√t: large steps find the legible shapes, and small ones stop the policy wandering among them."""
        return self.config.learning_rate / math.sqrt(1 + updates / 40)

    def collect(self, generator: torch.Generator) -> Batch:
        config = self.config
        # The digits take turns in a random order, so each gets its share.
        turns = torch.randperm(len(config.digits), generator=generator)[
            torch.arange(config.groups) % len(config.digits)
        ]
        labels = torch.tensor(config.digits)[turns].repeat_interleave(config.group_size)
        self.rollouts, self.finals = roll_out(self.task, labels.to(self.task.device), generator)
        images, steps = decode(self.finals).cpu(), self.rollouts.select(slice(None))
        # Launched before the scoring, so that a GPU computes it while Tesseract reads.
        self.reference = self.task.reference(steps.x, steps.sigma, steps.labels).view_as(self.rollouts.x)
        scores = self.task.score(images, labels)
        rewards = scores.total - config.specks * (strokes.stray_ink(images) / 2).clamp(max=1)
        if config.rarity:  # paid only as far as a sample is good
            merit = (rewards - scores.total.min()).clamp(0, 1) * scores.samples.belief
            rewards = rewards + config.rarity * merit * rarity_bonus(self.task, self.state, scores.samples, generator)
        return Batch(scores, group_advantages(rewards, config.group_size))

    def losses(self, batch: Batch, generator: torch.Generator) -> Iterator[Loss]:
        config, task = self.config, self.task
        all_advantages = batch.advantages.to(task.device)[:, None].expand_as(self.rollouts.labels)
        order = torch.randperm(len(all_advantages), generator=generator).to(task.device)
        for rows in order.tensor_split(-(-len(order) // MINIBATCH)):
            steps, advantages = self.rollouts.select(rows), all_advantages[rows].flatten()
            old = steps.transition(steps.conditional, config.noise)
            reference = steps.transition(self.reference[rows].flatten(0, 1), config.noise)
            new = steps.transition(task.policy(steps.x, steps.sigma, steps.labels), config.noise)

            # Both are summed over pixels: the true ratio and KL of a step. The cap keeps exp finite.
            ratio = (new.log_prob(steps.next_x) - old.log_prob(steps.next_x)).sum((1, 2, 3)).clamp(max=5).exp()
            kl = new.kl(reference).sum((1, 2, 3)).mean()
            # A step's gradient grows as 1/s, so weighting by s lets no step drown the others.
            surrogate = (new.std.flatten() * clipped_surrogate(ratio, advantages, config.clip)).mean()
            loss = surrogate + config.kl * kl
            if self.anchors:
                some = rows[:ANCHORED]
                loss = loss + config.anchor * self.anchors.loss(
                    self.finals[some], self.rollouts.labels[some, 0], generator
                )
            strayed = (ratio - 1).abs()
            yield Loss(
                loss,
                {"kl": kl, "clip_fraction": (strayed > config.clip).float().mean(), "ratio_change": strayed.mean()},
            )
