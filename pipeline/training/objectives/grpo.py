"""Group Relative Policy Optimisation (Shao et al. 2024, arXiv 2402.03300), where an action is a denoising step.

    A = (r − the group's mean) / std                how much better a sample did than its group
    ρ = π(x′ | x) / π_old(x′ | x)                   how much likelier one of its steps has become
    loss = Σ s·(−min(ρA, clip(ρ, 1 ± ε)A) + β·KL(π ‖ π_start))

The sum is over the steps that add noise, and s is how much they add. It cancels the 1/s in the gradient of ρ, which
would let the last steps drown the first, where shapes are decided.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from pipeline.diffusion.transfer import send
from pipeline.training.objective import Batch, Loss, Objective
from pipeline.training.policy_gradient import IMAGE_AXES, clipped_surrogate, group_advantages, ratio_metrics
from pipeline.training.rollouts import Rollouts, roll_out

MAX_LOG_RATIO = 5  # keeps exp finite


class GRPO(Objective):
    momentum = 0.8  # the policy moves fast, so old gradients are soon wrong
    max_gradient_norm = 2.0  # twice the usual size, which the safeguards make 1
    average_gamma = 7.0

    def collect(self, generator: torch.Generator) -> Batch:
        task, labels = self.task, self.labels(generator)
        self.rollouts, finals, _ = roll_out(task, labels, generator)
        scores = task.score(task.images.decode(finals), labels)
        return Batch(scores, group_advantages(scores.total, self.config.group_size, self.config.pooled_std))

    def losses(self, batch: Batch, generator: torch.Generator) -> Iterator[Loss]:
        config, device = self.config, self.task.device
        advantages = send(batch.advantages.view(config.groups, config.group_size, 1), device)
        for groups in send(torch.randperm(config.groups, generator=generator), device).chunk(config.updates):
            steps = self.rollouts[groups]
            predicted = steps.predict_class(self.task.policy)
            ratio, kl = self.ratio(steps, predicted), steps.kl(predicted, self.task.reference)
            each_step = clipped_surrogate(ratio, advantages[groups], config.clip) + config.kl * kl
            loss = (steps.s.flatten(2) * each_step).sum(2).mean()
            yield Loss(loss, {"kl": kl.mean(), **ratio_metrics(ratio, config.clip)})

    def ratio(self, steps: Rollouts, predicted: Tensor) -> Tensor:
        """ρ for each group, member and step. Log-probabilities are summed over pixels, so it is the true ratio."""
        new, old = (steps.transition(denoised).log_prob(steps.next_x) for denoised in (predicted, steps.denoised))
        return (new - old).sum(IMAGE_AXES).clamp(max=MAX_LOG_RATIO).exp()

    @torch.no_grad()
    def ratios(self) -> Tensor:
        """What the updates so far have done to the last batch."""
        return self.ratio(self.rollouts, self.rollouts.predict_class(self.task.policy))
