"""Group Relative Policy Optimisation (Shao et al. 2024) on a denoiser. docs/method.md derives the loss."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.readers.classifier import Classifier
from pipeline.training.critic import Critic
from pipeline.training.objective import Batch, Loss, Objective, State, Task
from pipeline.training.policy_gradient import IMAGE_AXES, clipped_surrogate, group_advantages, ratio_metrics
from pipeline.training.rollouts import roll_out
from pipeline.training.safeguards.anchors import Anchors
from pipeline.training.safeguards.variety import Variety

MINIBATCH = 32  # rollouts in an update, or one group if that is more
ANCHORED = 6  # of which this many are anchored
WARM_UP, DECAY = 2, 10  # in updates
SAMPLED_WEIGHT = 0.01  # of the sampled advantages, which are far noisier than the critic's gradient
REACH = 5  # how far one batch's g may move a step's mean, in units of ε·s
MAX_SLOPE = 1.0  # of the critic at an image. On thin strokes it can be hundreds of times its usual size
REGAIN_INK_BELOW = 0.1  # the scaled reward under which a sample may regain ink
BELIEF_WEIGHT = 1.75
LEAST_LAG = 0.02  # so that a mastered class still gets some groups


class GRPO(Objective):
    momentum = 0.8

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        config = self.config
        self.anchors = Anchors(task) if config.anchor else None
        self.critic = Critic(task.images, config.seed) if config.critic else None
        self.variety = Variety(task, self.critic) if config.coverage or config.min_variety else None
        self.state["mastery"] = torch.zeros(len(task.images.labels))  # each class's recent reward, from 0 to 1

    def states(self) -> dict[str, State]:
        parts = {"critic": self.critic, "variety": self.variety}
        return super().states() | {name: part.state for name, part in parts.items() if part}

    def learning_rate(self, updates: int) -> float:
        """Large steps find the legible shapes, and small ones stop the policy wandering among them."""
        return self.config.learning_rate * min(1, (updates + 1) / WARM_UP) / (1 + updates / DECAY) ** (1 / 3)

    def collect(self, generator: torch.Generator) -> Batch:
        config = self.config
        labels = self.labels(generator, (1 + LEAST_LAG - self.state["mastery"][list(config.chosen)]).sqrt())
        with torch.set_grad_enabled(config.critic):
            self.rollouts, finals, predictions = roll_out(self.task, labels, generator)
            pixels = self.task.images.brightness(finals)
        self.finals = finals.detach()
        scores = self.task.score(self.task.images.decode(self.finals), labels)
        images, labels = scores.samples.images, scores.samples.labels
        rewards = scores.total
        if len(scores.parts) > 1:  # the classifier has a gradient of its own, so the critic learns the rest
            rewards = rewards - config.classifier * scores.parts.get("classifier", 0)
        if self.critic:
            self.critic.learn(images, labels, rewards, generator)
        scaled = self.critic.scaled(rewards) if self.critic else rewards.clamp(0, 1)
        self.track_mastery(labels, scaled)
        if self.variety:
            self.variety.draw_examples(generator)
        if self.critic:
            expected, slopes = self.slopes(self.critic, pixels.detach().cpu(), labels)
            # g: how the expected reward changes with each step's prediction, through the steps that follow.
            self.g = torch.stack(torch.autograd.grad(pixels, predictions, slopes), 1).view_as(self.rollouts.x)
            unexplained = scaled - expected
        else:
            unexplained = scores.total + (self.variety(images, labels, scaled) if self.variety else 0)
        self.advantages = group_advantages(unexplained, config.group_size).to(self.task.device)
        return Batch(scores, group_advantages(scores.total, config.group_size))

    def track_mastery(self, labels: Tensor, scaled: Tensor) -> None:
        mastery = self.state["mastery"]
        self.state["mastery"] = mastery.lerp(mastery.scatter_reduce(0, labels, scaled, "mean", include_self=False), 0.1)

    @torch.enable_grad()
    def slopes(self, critic: Critic, unclamped: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """What the critic expects of the final images, and the gradient there of all that is rewarded."""
        pixels = unclamped.clamp(0, 1).requires_grad_()
        logits = critic(255 * pixels, labels)
        expected = logits.detach().sigmoid()
        # Logarithms keep a gradient where a probability is nearly 0.
        (from_critic,) = torch.autograd.grad(F.logsigmoid(logits).sum(), pixels)
        value, each_image = 0 * pixels.flatten(1).sum(1), (-1, *[1] * (pixels.ndim - 1))
        if self.config.classifier:
            classifier = self.task.score.classifiers.network("reward", Classifier)
            log_belief = -F.cross_entropy(classifier(255 * pixels), labels, reduction="none")
            value = BELIEF_WEIGHT * self.config.classifier / critic.span.clamp(min=1) * log_belief
        if self.variety:
            value = value + self.variety(255 * pixels, labels, expected)
        (known,) = torch.autograd.grad(value.sum(), pixels)
        slopes = known + critic.trust(labels).view(each_image) * from_critic.renorm(2, 0, MAX_SLOPE)
        # A clamp stops gradients, but a failed sample may come back into range, or a blank one would stay blank.
        regaining = ((pixels - unclamped) * known > 0) & (expected < REGAIN_INK_BELOW).view(each_image)
        return expected, slopes.where(unclamped == pixels, known * regaining).to(self.task.device)

    def losses(self, batch: Batch, generator: torch.Generator) -> Iterator[Loss]:
        config = self.config
        order = torch.randperm(config.groups, generator=generator).to(self.task.device)
        for groups in order.tensor_split(min(config.groups, math.ceil(len(self.advantages) / MINIBATCH))):
            yield self.loss(groups, generator)

    def loss(self, groups: Tensor, generator: torch.Generator) -> Loss:
        config, steps = self.config, self.rollouts[groups]
        predicted = steps.predict_class(self.task.policy)
        old, new = steps.transition(steps.denoised), steps.transition(predicted)
        s = new.std.flatten(2)  # weighting a step by s undoes the 1/s that would let the last ones dominate

        # Summed over pixels, so the true ratio of a step. The cap keeps exp finite.
        ratio = (new.log_prob(steps.next_x) - old.log_prob(steps.next_x)).sum(IMAGE_AXES).clamp(max=5).exp()
        advantages = self.advantages.view(config.groups, -1, 1)[groups]
        surrogate = SAMPLED_WEIGHT * s * clipped_surrogate(ratio, advantages, config.clip)
        if self.critic:
            # For a reward that is linear in the action, E[ρA] = g·(μ − μ_old). It too is clipped.
            gain = (self.g[groups] * (new.mean - old.mean)).sum(IMAGE_AXES)
            surrogate = surrogate - gain.minimum(REACH * config.clip * s * self.g[groups].flatten(3).norm(dim=3))

        # A group's members lie close together, so the first stands for all in the KL.
        first = steps[:, :1]
        reference = first.transition(first.predict_class(self.task.reference))
        kl = first.transition(predicted[:, :1]).kl(reference).sum(IMAGE_AXES)

        loss = surrogate.sum(2).mean() + config.kl * (s[:, :1] ** 2 * kl).sum(2).mean()
        if self.anchors:
            finals, labels = self.finals[groups[:ANCHORED] * config.group_size], steps.labels[:ANCHORED, 0, 0]
            loss = loss + config.anchor * self.anchors.loss(finals, labels, generator)
        return Loss(loss, {"kl": kl.mean(), **ratio_metrics(ratio, config.clip)})
