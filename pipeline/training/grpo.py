"""Group Relative Policy Optimisation (Shao et al. 2024) on a denoiser."""

from collections.abc import Iterator

import torch
from torch import Tensor

from pipeline.diffusion.edm import decode
from pipeline.training.objective import Batch, Loss, Objective, Task
from pipeline.training.rewards import Samples, Scores
from pipeline.training.rollouts import group_advantages, roll_out
from pipeline.training.safeguards import Anchors, rarity

MINIBATCH = 32  # rollouts in an update
ANCHORED = 10  # of which this many are anchored
RECENT = 64  # samples of each digit that rarity is measured against
SHAPE_LAYERS = ("embed_label", "to_dense", "bottleneck", "from_dense")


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

    def collect(self, generator: torch.Generator) -> Batch:
        config = self.config
        # The digits take turns in a random order, so each gets its share.
        turns = torch.randperm(len(config.digits), generator=generator)[
            torch.arange(config.groups) % len(config.digits)
        ]
        labels = torch.tensor(config.digits)[turns].repeat_interleave(config.group_size)
        self.rollouts, self.finals = roll_out(self.task, labels.to(self.task.device), generator)
        scores = self.task.score(decode(self.finals), labels)
        rewards = scores.total + config.rarity * self.rarity_bonus(scores)
        return Batch(scores, group_advantages(rewards, config.group_size))

    def rarity_bonus(self, scores: Scores) -> Tensor:
        """Paid only as far as a sample is good, since nothing is rarer than a scribble."""
        samples, kept = scores.samples, max(RECENT * len(self.config.digits), len(scores.total))
        for name, new in (("images", samples.images), ("labels", samples.labels)):
            self.state[name] = torch.cat([new, self.state.get(name, new[:0]).cpu()])[:kept]
        low, high = scores.total.aminmax()
        merit = (scores.total - low).clamp(max=1) if high > low else torch.ones(())
        return merit * samples.belief * rarity(samples, Samples(self.state["images"], self.state["labels"]))

    def losses(self, batch: Batch, generator: torch.Generator) -> Iterator[Loss]:
        config, task = self.config, self.task
        all_advantages = batch.advantages.to(task.device)[:, None].expand_as(self.rollouts.labels)
        order = torch.randperm(len(all_advantages), generator=generator).to(task.device)
        for rows in order.tensor_split(-(-len(order) // MINIBATCH)):
            steps, advantages = self.rollouts.select(rows), all_advantages[rows].flatten()
            state = steps.x, steps.sigma, steps.labels
            with torch.no_grad():
                old = steps.transition(steps.conditional, config.noise)
                reference = steps.transition(task.reference(*state), config.noise)
            new = steps.transition(task.policy(*state), config.noise)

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
