"""DiffusionNFT (Zheng et al. 2025), as in NVlabs/DiffusionNFT. It needs no log-probabilities."""

import copy
from collections.abc import Iterator

import torch
from torch import Tensor

from pipeline.diffusion.edm import Preconditioning
from pipeline.learning.learner import section
from pipeline.training.objective import Batch, Loss, Objective, Task
from pipeline.training.policy_gradient import IMAGE_AXES, group_advantages
from pipeline.training.rollouts import unguided_steps

B = 1.0  # how far the implicit policies lie from the old one
MAX_ADVANTAGE = 5
SAMPLES_PER_UPDATE = 24


def self_normalised(errors: Tensor) -> Tensor:
    """Squared error over mean absolute error, so that every noise level counts about alike."""
    return errors.square().mean(IMAGE_AXES) / errors.detach().abs().mean(IMAGE_AXES).clamp(min=1e-5)


class NFT(Objective):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.old = task.reference.around(copy.deepcopy(task.reference.network))

    def follow_policy(self) -> None:
        """The old policy, which does the sampling, is a moving average that lags more as the run goes on."""
        iteration = int(self.state.get("iterations", 0))
        lag = min(0.001 * iteration, 0.5)
        for name, weight in self.task.policy.network.state_dict().items():
            self.state[f"old/{name}"] = weight.cpu().lerp(self.state.get(f"old/{name}", weight.cpu()), lag).contiguous()
        self.state["iterations"] = torch.tensor(iteration + 1)
        self.old.network.load_state_dict(section(self.state, "old"))

    def collect(self, generator: torch.Generator) -> Batch:
        self.follow_policy()
        labels = self.labels(generator)
        steps = list(unguided_steps(self.task, self.old, labels, self.config.steps, generator))
        self.finals, self.sigmas = steps[-1].next_x, torch.stack([step.sigma for step in steps])
        scores = self.task.score(self.task.images.decode(self.finals), labels)
        return Batch(scores, group_advantages(scores.total, self.config.group_size))

    def losses(self, batch: Batch, generator: torch.Generator) -> Iterator[Loss]:
        """r·|D⁺ − x₀|² + (1 − r)·|D⁻ − x₀|², with D± = D_old ± b(D − D_old), at every σ of the grid."""
        task, levels = self.task, len(self.sigmas)
        optimality = 0.5 + 0.5 * (batch.advantages / MAX_ADVANTAGE).clamp(-1, 1)
        for samples in torch.randperm(len(optimality), generator=generator).split(SAMPLES_PER_UPDATE):
            rows = samples.repeat_interleave(levels)
            x0, r = self.finals[rows], optimality[rows].to(task.device)
            labels = batch.scores.samples.labels[rows].to(task.device)
            sigma = self.sigmas.repeat(len(samples)).view(-1, 1, 1, 1)
            x = x0 + sigma * torch.randn(x0.shape, generator=generator).to(task.device)
            new, old, reference = (denoiser(x, sigma, labels) for denoiser in (task.policy, self.old, task.reference))
            positive, negative = (self_normalised(old + sign * B * (new - old) - x0) for sign in (1, -1))
            drift = ((new - reference) / Preconditioning.at(sigma, task.policy.sigma_data).c_out).square().mean()
            loss = MAX_ADVANTAGE / B * (r * positive + (1 - r) * negative).mean()
            yield Loss(loss + self.config.kl * drift, {"drift": drift})
