"""The experiment that Legible grew from: pocokhc/EDM-GRPO."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from pipeline.diffusion.edm import decode
from pipeline.training.learner import section
from pipeline.training.objective import Batch, Loss, Objective
from pipeline.training.policy_gradient import PIXELS, clipped_surrogate, group_advantages, ratio_metrics
from pipeline.training.published.episodes import Steps, explore

BUFFER, UPDATES, MINIBATCH = 100_000, 50, 128
MAX_LOG_RATIO = 10


def fresh_noise(i: int, sigma: Tensor, next_sigma: Tensor) -> tuple[Tensor, Tensor]:
    """x′ = D + σz."""
    return torch.zeros_like(sigma), sigma


class Original(Objective):
    """An iteration is one of its epochs. The replay buffer is `state`, with a section for each epoch kept."""

    max_gradient_norm = 0.5
    average_gamma = math.inf

    def collect(self, generator: torch.Generator) -> Batch:
        labels = self.labels(generator)
        steps, finals = explore(self.task, labels, fresh_noise, 1, generator, sigma_min=0.002, sigma_max=80)
        scores = self.task.score(decode(finals), labels)
        advantages = group_advantages(scores.total, self.config.group_size, pooled=False, min_std=0.01)

        epoch = int(self.state.get("epochs", 0))
        self.kept = min(epoch + 1, max(1, BUFFER // len(steps)))
        slot = epoch % self.kept
        columns = {**vars(steps), "advantages": advantages[steps.episode.cpu()]}
        self.state |= {f"{slot}/{name}": column.cpu() for name, column in columns.items()}
        self.state["epochs"] = torch.tensor(epoch + 1)
        return Batch(scores, advantages)

    def replay(self, generator: torch.Generator) -> tuple[Steps, Tensor]:
        """Steps drawn evenly from the buffer, with their advantages."""
        drawn = []
        for slot, count in enumerate(torch.randint(self.kept, (MINIBATCH,), generator=generator).bincount().tolist()):
            epoch = section(self.state, str(slot))
            rows = torch.randint(len(epoch["x"]), (count,), generator=generator)
            drawn.append({name: column[rows] for name, column in epoch.items()})
        columns = {name: torch.cat([some[name] for some in drawn]).to(self.task.device) for name in drawn[0]}
        advantages = columns.pop("advantages")
        return Steps(**columns), advantages.view(-1, 1, 1, 1)

    def losses(self, batch: Batch, generator: torch.Generator) -> Iterator[Loss]:
        """Each pixel has its own ratio, and its own estimate of the KL, q − ln q − 1 with q = π_ref/π."""
        for _ in range(UPDATES):
            steps, advantages = self.replay(generator)
            new, reference = (
                steps.transition(denoiser, 1).log_prob(steps.next_x)
                for denoiser in (self.task.policy, self.task.reference)
            )
            ratio = (new - steps.log_prob).clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO).exp()
            log_q = (reference - new).clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO)
            kl = log_q.exp() - log_q - 1
            loss = (clipped_surrogate(ratio, advantages, self.config.clip) + self.config.kl * kl).mean()
            yield Loss(loss, {"kl": kl.sum(PIXELS).mean(), **ratio_metrics(ratio, self.config.clip)})
