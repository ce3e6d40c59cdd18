"""Group Relative Policy Optimisation (Shao et al. 2024) on a denoiser. docs/method.md derives the loss."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.diffusion.edm import brightness, decode
from pipeline.knobs import X
from pipeline.readers.classifier import shipped_classifier
from pipeline.training.anchors import Anchors
from pipeline.training.critic import Critic
from pipeline.training.objective import Batch, Loss, Objective, Task
from pipeline.training.policy_gradient import PIXELS, clipped_surrogate, group_advantages, ratio_metrics
from pipeline.training.rewards import Scores
from pipeline.training.rollouts import roll_out
from pipeline.training.variety import Variety

MINIBATCH = X.get("mb", 32)  # rollouts in an update, or one group if that is more
ANCHORED = 6  # of which this many are anchored
WARM_UP, DECAY = 8, X.get("tau", 200)  # in updates
SAMPLED_WEIGHT = X.get("gw", 0.0075)  # of the sampled advantages, which are far noisier than the critic's gradient
LOG_SHARE = X.get("mix", 0.7)  # ln p keeps a gradient where p is nearly 0
BELIEF_WEIGHT = X.get("cl", 0.6)


class GRPO(Objective):
    average_gamma = X.get("gamma", 7)

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        config = self.config
        self.anchors = Anchors(task) if config.anchor else None
        self.critic = Critic(self.state, config.seed) if config.critic else None
        self.variety = Variety(task, self.state, self.critic) if config.coverage or config.min_variety else None
        self.state["mastery"] = torch.zeros(10)  # each digit's recent reward, from 0 to 1

    def learning_rate(self, updates: int) -> float:
        """Falls as 1/√t: large steps find the legible shapes, and small ones stop the policy wandering among them."""
        return self.config.learning_rate * min(1, (updates + 1) / WARM_UP) / math.sqrt(1 + updates / DECAY)

    def collect(self, generator: torch.Generator) -> Batch:
        config = self.config
        labels = self.labels(generator, (1.02 - self.state["mastery"][list(config.digits)]) ** X.get("need", 0.5))
        with torch.set_grad_enabled(config.critic):
            self.rollouts, finals, predictions = roll_out(self.task, labels, generator)
        self.finals = finals.detach()
        scores = self.task.score(decode(self.finals), labels)
        images, labels = scores.samples.images, scores.samples.labels
        # The classifier has a gradient of its own, so the critic learns the rest of the reward.
        rewards = scores.total - config.classifier * scores.parts.get("classifier", 0)
        if self.critic:
            self.critic.learn(images, labels, rewards, generator)
        merit = self.critic.scaled(rewards) if self.critic else rewards.clamp(0, 1)
        self.track_mastery(labels, merit)
        if self.variety:
            self.variety.draw_examples(generator)
        if self.critic:
            unexplained = merit - self.differentiate(self.critic, finals, predictions, scores, merit)
        else:
            unexplained = scores.total + (self.variety(images, labels, merit) if self.variety else 0)
        self.advantages = group_advantages(unexplained, config.group_size).to(self.task.device)
        return Batch(scores, group_advantages(scores.total, config.group_size))

    def track_mastery(self, labels: Tensor, merit: Tensor) -> None:
        mastery = self.state["mastery"]
        self.state["mastery"] = mastery.lerp(mastery.scatter_reduce(0, labels, merit, "mean", include_self=False), 0.1)

    @torch.enable_grad()
    def differentiate(self, critic: Critic, finals: Tensor, predictions: list[Tensor], scores: Scores, merit: Tensor) -> Tensor:
        """Find g, the gradient of the expected reward at each step's prediction. Returns what the critic expected."""
        images, labels = 255 * brightness(finals[:, 0]).clamp(0, 1).cpu(), scores.samples.labels
        logits = critic(images, labels)
        log_belief = -F.cross_entropy(shipped_classifier("reward")(images), labels, reduction="none")
        value = torch.lerp(logits.sigmoid(), F.logsigmoid(logits), LOG_SHARE)
        value = value + BELIEF_WEIGHT * self.config.classifier * log_belief
        if self.variety:
            value = value + self.variety(images, labels, logits.detach().sigmoid())
        self.g = torch.stack(torch.autograd.grad(value.sum(), predictions), 1).view_as(self.rollouts.x)
        return logits.detach().sigmoid()

    def losses(self, batch: Batch, generator: torch.Generator) -> Iterator[Loss]:
        config = self.config
        order = torch.randperm(config.groups, generator=generator).to(self.task.device)
        for groups in order.tensor_split(min(config.groups, math.ceil(len(self.advantages) / MINIBATCH))):
            yield self.loss(groups, generator)

    def loss(self, groups: Tensor, generator: torch.Generator) -> Loss:
        config, steps = self.config, self.rollouts.select(groups)
        predicted = steps.predict(self.task.policy)
        old, new = (steps.transition(d, config.noise) for d in (steps.conditional, predicted))
        s = new.std.flatten(2)  # weighting a step by s undoes the 1/s that would let the last ones dominate

        # Summed over pixels, so the true ratio of a step. The cap keeps exp finite.
        ratio = (new.log_prob(steps.next_x) - old.log_prob(steps.next_x)).sum(PIXELS).clamp(max=5).exp()
        advantages = self.advantages.view(config.groups, -1, 1)[groups]
        surrogate = SAMPLED_WEIGHT * s * clipped_surrogate(ratio, advantages, config.clip)
        if self.critic:
            # For a reward that is linear in the action, E[ρA] = g·(μ − μ_old). Its clip is at ε·s along g.
            gain = (self.g[groups] * (new.mean - old.mean)).sum(PIXELS)
            surrogate = surrogate - gain.minimum(config.clip * s * self.g[groups].flatten(3).norm(dim=3))

        # A group's members lie close together, so the first stands for all in the KL.
        first = steps.select(slice(None), slice(1))
        reference = first.transition(first.predict(self.task.reference), config.noise)
        kl = first.transition(predicted[:, :1], config.noise).kl(reference).sum(PIXELS)

        loss = surrogate.sum(2).mean() + config.kl * (s[:, :1] ** 2 * kl).sum(2).mean()
        if self.anchors:
            finals, labels = self.finals[groups[:ANCHORED] * config.group_size], steps.labels[:ANCHORED, 0, 0]
            loss = loss + config.anchor * self.anchors.loss(finals, labels, generator)
        return Loss(loss, {"kl": kl.mean(), **ratio_metrics(ratio, config.clip)})
