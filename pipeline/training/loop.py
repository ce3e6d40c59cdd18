"""The fine-tune loop. It owns the clock, the optimiser and saving; the algorithm is an `Objective`."""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import torch
from torch import Tensor

from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.evaluation.reference import Reference, reference_of
from pipeline.learning.learner import Learner, section
from pipeline.learning.optimizer import Adam
from pipeline.learning.ranks import Ranks
from pipeline.readers import strokes
from pipeline.rewards.custom import RewardFunction
from pipeline.rewards.scoring import Scorer
from pipeline.settings.finetune import FinetuneConfig
from pipeline.settings.recipes import RECIPES
from pipeline.system.seeds import stream
from pipeline.system.torch_state import full_precision, plain_tensors
from pipeline.system.weights import uncompiled
from pipeline.training.models import State
from pipeline.training.objective import Batch, Objective, Task
from pipeline.training.saves import STATE_FORMAT, save_state

SAVE_SECONDS = 3.0
SAVE_SHARE = 0.05  # of the time at most, for an objective with a large state


@dataclass(frozen=True)
class Progress:
    iteration: int
    seconds: float
    images: int  # scored so far
    metrics: dict[str, float]
    batch: Batch


class Trainer:
    """`result` is a pipeline that holds the last whole iteration whenever the loop is not inside one."""

    def __init__(
        self,
        start: LegiblePipeline,
        config: FinetuneConfig,
        reward: RewardFunction | None,
        objective: Callable[[Task], Objective] | None,
        ranks: Ranks,
    ) -> None:
        self.config = config = config.fitted(start.info)
        self.ranks, device = ranks, ranks.device
        objective = objective or resolve_name(RECIPES[config.recipe].objective)
        with full_precision(device):
            start = start.with_network(copy.deepcopy(uncompiled(start.unet)).float().to(device).eval())
            start.unet.requires_grad_(False)
            scorer, self.reference = Scorer(config, start, reward), reference_of(start)
            self.task = Task.of(config, start, copy.deepcopy(start.unet).requires_grad_(True), scorer)
            self.objective = made = objective(self.task)
            policy = self.task.policy
            betas = made.momentum, made.square_momentum
            adam = Adam(policy.network, *policy.parameter_groups(), config.conv_rate, betas, made.weight_decay)
            self.learner = Learner(policy.network, ranks, lambda _: adam, made.average_share, made.max_gradient_norm)
        self.result = start.with_network(self.learner.average)
        self.iteration, self.images, self.seconds = 0, 0, 0.0

    @property
    def finished(self) -> bool:
        return self.config.share_done(self.iteration, self.seconds) >= 1

    def run(self, out: Path | None, should_stop: Callable[[], bool]) -> Generator[Progress, None, None]:
        last_whole, save_due = self.state(), self.seconds + SAVE_SECONDS
        started = time.monotonic() - self.seconds
        try:
            while not self.finished:
                with full_precision(self.ranks.device):
                    result = self.iterate(should_stop)
                if result is None:
                    break
                batch, metrics = result
                self.iteration += 1
                self.images += len(batch.scores.total) * self.ranks.count
                self.seconds = self.ranks.agree(time.monotonic() - started)
                last_whole = self.state()
                yield Progress(self.iteration, self.seconds, self.images, metrics, batch)
                if out and self.seconds >= save_due:
                    began = time.monotonic()
                    save_state(last_whole, out)
                    save_due = self.seconds + max(SAVE_SECONDS, (time.monotonic() - began) / SAVE_SHARE)
        finally:
            if self.learner.updates > last_whole["step"]:
                self.restore(last_whole)
            if out:
                save_state(last_whole, out)

    def iterate(self, should_stop: Callable[[], bool]) -> tuple[Batch, dict[str, float]] | None:
        """Nothing here depends on the clock, so a number of iterations repeats a timed run exactly."""
        generator = stream("finetune", self.config.seed, self.iteration, self.ranks.index)
        with torch.no_grad():
            self.task.safeguards.prepare(generator)
            batch = self.objective.collect(generator)
        guard = partial(self.task.safeguards.add_gradient, batch.scores.samples, generator)
        logged = defaultdict(list)
        with torch.enable_grad():
            for loss in self.objective.losses(batch, generator):
                if self.ranks.agree(should_stop()):
                    return None
                self.learner.update(loss.value, self.objective.learning_rate(self.learner.updates), guard)
                if self.config.max_kl and "kl" in loss.metrics:
                    self.task.safeguards.ceiling.pull_back(self.ranks.mean(loss.metrics["kl"].detach()))
                for name, value in loss.metrics.items():
                    logged[name].append(value.detach())
        self.learner.check()
        metrics = batch_metrics(batch, self.reference) | {
            name: torch.stack(values).mean() for name, values in logged.items()
        }
        values = self.ranks.mean(torch.stack([value.cpu() for value in metrics.values()])).tolist()
        return batch, {name: value for name, value in zip(metrics, values, strict=True) if math.isfinite(value)}

    def states(self) -> dict[str, State]:
        return self.task.safeguards.states() | self.objective.states()

    @plain_tensors()
    def state(self) -> dict[str, Tensor]:
        clock = torch.tensor([self.iteration, self.images, self.seconds], dtype=torch.float64)
        own = {f"{part}/{name}": t for part, state in self.states().items() for name, t in state.items()}
        return {**self.learner.state(), **own, "clock": clock, "format": torch.tensor(STATE_FORMAT)}

    @plain_tensors()
    def restore(self, state: dict[str, Tensor]) -> None:
        """A part that `state` has nothing for starts anew."""
        self.learner.load_state(state)
        for part, own in self.states().items():
            if saved := section(state, part):
                own.clear()
                own.update(saved)
        iteration, images, self.seconds = state["clock"].tolist()
        self.iteration, self.images = int(iteration), int(images)


def batch_metrics(batch: Batch, reference: Reference) -> dict[str, Tensor]:
    scores, samples = batch.scores, batch.scores.samples
    variety = reference.variety_by_class(strokes.isolation(samples.images, samples.labels), samples.labels)
    return {
        "reward": scores.raw.mean(),
        **{f"reward/{name}": part.mean() for name, part in scores.parts.items()},
        "read": samples.read.mean(),
        "variety": torch.tensor(list(variety.values())).nanmean(),
    }
