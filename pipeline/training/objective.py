"""What differs between RL algorithms: how to collect samples, and what to minimise."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.diffusion.transfer import send
from pipeline.learning.learner import power_average
from pipeline.rewards.custom import CUSTOM
from pipeline.rewards.scoring import Scorer, Scores
from pipeline.settings.finetune import FinetuneConfig
from pipeline.training.models import Models, State
from pipeline.training.safeguards.guards import Safeguards

WARM_UP, DECAY_START = 2, 10  # updates: Adam's first steps are its wildest, and its early ones find the new shapes


@dataclass(frozen=True)
class Task(Models):
    """What the fine-tune loop hands to an objective."""

    scorer: Scorer
    safeguards: Safeguards

    @classmethod
    def of(cls, config: FinetuneConfig, start: LegiblePipeline, policy: nn.Module, scorer: Scorer) -> "Task":
        reference = start.denoiser
        models = Models(
            config, start.info, reference.around(policy), reference, start.own_sampler, start.classifiers, start.device
        )
        return cls(**vars(models), scorer=scorer, safeguards=Safeguards(models, CUSTOM in scorer.rewards))

    @torch.no_grad()
    def score(self, images: Tensor, labels: Tensor) -> Scores:
        """Their `total` is what to learn from: the reward, as the run's safeguards have scaled it and added to it."""
        return self.safeguards.guard(self.scorer(images, labels))


@dataclass(frozen=True)
class Batch:
    """An iteration's samples, one group after another."""

    scores: Scores
    advantages: Tensor = field(default_factory=lambda: torch.empty(0))  # as trained on; empty if there are none


@dataclass(frozen=True)
class Loss:
    value: Tensor
    metrics: dict[str, Tensor] = field(default_factory=dict)  # averaged over the iteration, and logged


class Objective(ABC):
    """In each iteration the loop calls `collect`, then takes one gradient step for each item of `losses`.

    Draw all randomness from the generator given, and keep what outlives an iteration in `state`,
    and a resumed run will end as an unbroken one does.
    """

    momentum = 0.9  # Adam's β₁
    square_momentum = 0.99  # its β₂
    weight_decay = 0.0  # decoupled, as in AdamW
    max_gradient_norm = 1.0
    average_gamma = 7.0  # the result averages about the last 1/(γ + 1) of the run; infinity keeps the last weights

    def __init__(self, task: Task) -> None:
        self.task, self.config = task, task.config
        self.state: State = {}

    def states(self) -> dict[str, State]:
        """All that is saved. An objective whose parts keep their own state adds them here."""
        return {"objective": self.state}

    def learning_rate(self, updates: int) -> float:
        config = self.config
        warmed = min(1, (updates + 1) / WARM_UP) if config.rate_decay else 1
        return config.learning_rate * warmed / (1 + updates / DECAY_START) ** config.rate_decay

    def average_share(self, updates: int) -> float:
        """How far the result, a moving average, goes towards the newest weights after that update."""
        return power_average(updates, self.average_gamma)

    def labels(self, generator: torch.Generator, weights: Tensor | None = None) -> Tensor:
        """A label for each rollout, group by group. Classes get groups in proportion to `weights`, or to their lag."""
        taught, groups = torch.tensor(self.config.chosen), self.config.groups
        weights = self.task.safeguards.class_weights() if weights is None else weights
        marks = (torch.arange(groups) + torch.rand((), generator=generator)) / groups
        turns = torch.searchsorted((weights / weights.sum()).cumsum(0)[:-1], marks)
        return send(taught[turns].repeat_interleave(self.config.group_size), self.task.device)

    @abstractmethod
    def collect(self, generator: torch.Generator) -> Batch:
        """Sample and score. Gradients are off."""

    @abstractmethod
    def losses(self, batch: Batch, generator: torch.Generator) -> Iterator[Loss]: ...
