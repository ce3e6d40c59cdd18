"""Learn a stand-in for the reward, and follow its gradient back through the sampler. This is not GRPO.

    p(x₀) ≈ the scaled reward                       a small network, fitted to the run's own scored images
    loss = −ln p(x₀) − bonus(x₀) + β·Σ KL           with x₀ a function of the weights, for fixed noise

A reward is one number about hundreds of pixels. The stand-in's gradient says which of them to change.
"""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.diffusion.transfer import send
from pipeline.training.models import State
from pipeline.training.objective import Batch, Loss, Objective, Task
from pipeline.training.reward_model import RewardModel
from pipeline.training.rollouts import Exploration, Rollouts, roll_out

MAX_SLOPE = 1.0  # of ln p at an image. On thin strokes it can be hundreds of times its usual size
REGAIN_INK_BELOW = 0.1  # the p under which a sample may regain ink


class Critic(Objective):
    momentum = 0.8  # the policy moves fast, so old gradients are soon wrong
    max_gradient_norm = 2.0  # twice the usual size, which the safeguards make 1
    average_gamma = 7.0

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.stand_in = RewardModel(task.images, self.config.seed)
        self.rough = replace(task, policy=task.policy.rough(), reference=task.reference.rough())  # it has no ratio
        if task.safeguards.coverage:
            task.safeguards.coverage.quality = lambda images, labels: self.stand_in(images, labels).sigmoid()

    def states(self) -> dict[str, State]:
        return super().states() | {"stand-in": self.stand_in.state}

    def collect(self, generator: torch.Generator) -> Batch:
        task, labels = self.task, self.labels(generator)
        with torch.enable_grad():
            self.sampled = _, _, finals = self.draw(labels, generator)
        scores = task.scorer(task.images.decode(finals), labels)
        self.stand_in.learn(scores.samples, task.safeguards.observe(scores), task.safeguards.scale, generator)
        return Batch(scores)

    def losses(self, batch: Batch, generator: torch.Generator) -> Iterator[Loss]:
        yield self.loss(*self.sampled, batch.scores.samples.labels)
        for _ in range(self.config.unscored):
            labels = self.labels(generator)
            yield self.loss(*self.draw(labels, generator), labels.cpu())

    def draw(self, labels: Tensor, generator: torch.Generator) -> tuple[Exploration, Rollouts, Tensor]:
        how = Exploration.like_sampling(self.task, generator)
        steps, finals, _ = roll_out(self.rough, labels, generator, how)
        return how, steps, finals

    def loss(self, how: Exploration, steps: Rollouts, finals: Tensor, labels: Tensor) -> Loss:
        pixels = self.task.images.brightness(finals)
        loss = -(send(self.slopes(pixels.detach().cpu(), labels, how.far), pixels.device) * pixels).sum() / len(labels)
        if how.far:  # its gradient grows with the guidance, and would drown the other batches'
            loss = loss / how.guidance
        if not self.config.limits_kl:
            return Loss(loss)
        # Predicted anew: back through the sampler, the KL's gradient would teach early steps to undo what late ones do.
        kl = steps.kl(steps[:, :1].predict_class(self.rough.policy), self.rough.reference)
        return Loss(loss + self.config.kl * kl.sum(2).mean(), {"kl": kl.mean()})

    def slopes(self, unclamped: Tensor, labels: Tensor, far: bool) -> Tensor:
        """The gradient of ln p and of the bonuses at the final images."""
        pixels, each_image = unclamped.clamp(0, 1).requires_grad_(), (-1, *[1] * (unclamped.ndim - 1))
        logits = self.stand_in(255 * pixels, labels)
        p = logits.detach().sigmoid()
        (learned,) = torch.autograd.grad(F.logsigmoid(logits).sum(), pixels)
        bonus = self.task.safeguards.bonus(255 * pixels, labels, p, typical=not far)
        known = torch.autograd.grad(bonus.sum(), pixels)[0] if bonus.requires_grad else torch.zeros_like(pixels)
        slopes = known + self.stand_in.trust(labels).view(each_image) * learned.renorm(2, 0, MAX_SLOPE)
        # A clamp stops gradients, but a failed sample may come back into range, or a blank one would stay blank.
        regaining = ((pixels - unclamped) * known > 0) & (p < REGAIN_INK_BELOW).view(each_image)
        return slopes.where(unclamped == pixels, known * regaining)
