"""The fine-tune loop. It owns the clock, the optimiser and saving; the algorithm is an `Objective`."""

import copy
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import torch
from safetensors.torch import load
from torch import Tensor

from pipeline.diffusion.checkpoint import WEIGHTS
from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.diffusion.edm import Denoiser
from pipeline.errors import InputError
from pipeline.evaluation import variety_by_digit
from pipeline.files import claim_folder
from pipeline.readers import strokes
from pipeline.recipes import RECIPES
from pipeline.seeds import stream
from pipeline.settings import FinetuneConfig
from pipeline.training.learner import Learner, section
from pipeline.training.objective import Batch, Objective, Task
from pipeline.training.optimizer import Adam
from pipeline.training.ranks import Ranks
from pipeline.training.scoring import Reward, Scorer
from pipeline.weights import reading, save_tensors

STATE_FILE = "training.safetensors"
SAVE_SECONDS = 3.0
SAVE_SHARE = 0.05  # of the time at most, for an objective with a large state


@dataclass(frozen=True)
class Progress:
    iteration: int
    seconds: float
    images: int  # scored so far
    metrics: dict[str, float]
    batch: Batch


def finetune(
    pipe: DigitPipeline,
    config: FinetuneConfig | None = None,
    *,
    reward: Reward | None = None,
    objective: Callable[[Task], Objective] | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    should_stop: Callable[[], bool] = lambda: False,
    device: str | torch.device = "auto",
) -> Generator[Progress, None, None]:
    """Train `pipe` as the result is iterated, yielding after each iteration.

    However the loop ends, `pipe` and `out` hold the last whole iteration.

    Args:
        reward: Takes the place of the built-in rewards, except those that `config` sets explicitly.
        objective: Takes the place of the recipe's.
        out: A new folder, kept up to date as a pipeline.
        resume: Go on from what `out` holds. `pipe` must be the model that the run started from.
        should_stop: Asked between updates.
        device: Where to train. `pipe` is left there.
    """
    config = config or FinetuneConfig()
    ranks, folder = Ranks(device), None if out is None else Path(out)
    objective = objective or resolve_name(RECIPES[config.recipe].objective)
    trainer = Trainer(pipe, config.with_own_reward() if reward else config, reward, objective, ranks)
    if folder and resume:
        with reading(folder / STATE_FILE):
            if state := saved_state(folder):
                trainer.restore(state)
    elif folder and ranks.writes:
        claim_folder(folder)
        prepare_output(pipe, folder)
    pipe.unet = trainer.learner.average
    return trainer.run(folder if ranks.writes else None, should_stop)


class Trainer:
    def __init__(
        self,
        pipe: DigitPipeline,
        config: FinetuneConfig,
        reward: Reward | None,
        objective: Callable[[Task], Objective],
        ranks: Ranks,
    ) -> None:
        self.config, self.ranks, device = config, ranks, ranks.device
        reference = copy.deepcopy(pipe.unet).float().to(device).requires_grad_(False)
        policy, scorer = copy.deepcopy(reference).requires_grad_(True), Scorer(config, reward)
        self.objective = objective(Task(config, Denoiser(policy), Denoiser(reference), pipe.scheduler, scorer, device))
        adam = partial(Adam, conv_rate=config.conv_rate, momentum=self.objective.momentum)
        self.learner = Learner(policy, ranks, adam, self.objective.average_gamma, self.objective.max_gradient_norm)
        self.iteration, self.images, self.seconds = 0, 0, 0.0

    def run(self, out: Path | None, should_stop: Callable[[], bool]) -> Generator[Progress, None, None]:
        last_whole, save_due = self.state(), self.seconds + SAVE_SECONDS
        started = time.monotonic() - self.seconds
        try:
            while self.config.share_done(self.iteration, self.seconds) < 1:
                with full_precision(self.ranks.device):
                    result = self.iterate(should_stop)
                if result is None:
                    break
                batch, metrics = result
                self.iteration += 1
                self.images += len(batch.advantages) * self.ranks.count
                self.seconds = self.ranks.agree(time.monotonic() - started)
                last_whole = self.state()
                yield Progress(self.iteration, self.seconds, self.images, metrics, batch)
                if out and self.seconds >= save_due:
                    began = time.monotonic()
                    save(last_whole, out)
                    save_due = self.seconds + max(SAVE_SECONDS, (time.monotonic() - began) / SAVE_SHARE)
        finally:
            if self.learner.updates > last_whole["step"]:
                self.restore(last_whole)
            if out:
                save(last_whole, out)

    def iterate(self, should_stop: Callable[[], bool]) -> tuple[Batch, dict[str, float]] | None:
        """Nothing here depends on the clock, so a number of iterations repeats a timed run exactly."""
        generator = stream("finetune", self.config.seed, self.iteration, self.ranks.index)
        with torch.no_grad():
            batch = self.objective.collect(generator)
        logged = defaultdict(list)
        with torch.enable_grad():
            for loss in self.objective.losses(batch, generator):
                if self.ranks.agree(should_stop()):
                    return None
                self.learner.update(loss.value, self.objective.learning_rate(self.learner.updates))
                for name, value in loss.metrics.items():
                    logged[name].append(value.detach())
        self.learner.check()
        metrics = describe(batch) | {name: torch.stack(values).mean() for name, values in logged.items()}
        values = self.ranks.mean(torch.stack([value.cpu() for value in metrics.values()])).tolist()
        return batch, {name: value for name, value in zip(metrics, values, strict=True) if math.isfinite(value)}

    def state(self) -> dict[str, Tensor]:
        clock = torch.tensor([self.iteration, self.images, self.seconds], dtype=torch.float64)
        own = {f"objective/{name}": tensor for name, tensor in self.objective.state.items()}
        return {**self.learner.state(), **own, "clock": clock}

    def restore(self, state: dict[str, Tensor]) -> None:
        self.learner.load_state(state)
        self.objective.state.clear()
        self.objective.state.update(section(state, "objective"))
        iteration, images, self.seconds = state["clock"].tolist()
        self.iteration, self.images = int(iteration), int(images)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """A ratio sums 784 differences, so bf16 or CUDA's default TF32 would move it from 1 before any update."""
    with torch.autocast(device.type, enabled=False), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def prepare_output(pipe: DigitPipeline, out: Path) -> None:
    """An empty state file means "not begun". A folder with none is never written to."""
    pipe.save_pretrained(out)
    (out / STATE_FILE).touch()


def saved_state(out: Path) -> dict[str, Tensor]:
    if not (out / STATE_FILE).is_file():
        raise InputError(f"{out} holds no fine-tune that can be resumed: it has no {STATE_FILE}")
    with reading(out / STATE_FILE):
        data = (out / STATE_FILE).read_bytes()
        return load(data) if data else {}


def save(state: dict[str, Tensor], out: Path) -> None:
    save_tensors(state, out / STATE_FILE)
    save_tensors(section(state, "average"), out / WEIGHTS)


def describe(batch: Batch) -> dict[str, Tensor]:
    scores, samples = batch.scores, batch.scores.samples
    variety = variety_by_digit(strokes.isolation(samples.images, samples.labels), samples.labels)
    return {
        "reward": scores.total.mean(),
        **{f"reward/{name}": part.mean() for name, part in scores.parts.items()},
        "read": samples.read.mean(),
        "variety": torch.tensor(list(variety.values())).nanmean(),
    }
