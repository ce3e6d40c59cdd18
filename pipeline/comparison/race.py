"""Training one contender, and measuring it along the way."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch

from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.evaluation import sample_and_read, score_frame
from pipeline.settings import CompareSettings, FinetuneConfig, SampleSettings
from pipeline.training.finetune import Trainer
from pipeline.training.objective import Objective, Task
from pipeline.training.ranks import Ranks
from pipeline.training.scoring import Reward
from pipeline.training.verdict import SEED

FIRST_SECONDS, GROWTH = 1.0, 1.2  # when the model is copied to be measured
MIN_ACCURACY, MAX_HAZE, MIN_ROUGHNESS, MAX_ROUGHNESS = 0.99, 0.5, 0.95, 1.05


@dataclass(frozen=True)
class Contender:
    name: str
    config: FinetuneConfig
    objective: Callable[[Task], Objective] | None = None


@dataclass(frozen=True)
class Point:
    """A row of the CSV: the model at one moment of one run, on fresh noise and at the default sampling settings."""

    recipe: str
    seed: int
    iteration: int
    seconds: float
    images: int
    read: float
    variety: float
    accuracy: float
    haze: float
    roughness: float
    distance: float

    def shortfall(self, goal: CompareSettings) -> float:
        """0 at the goal. Otherwise the sum of its misses, with haze counted in tenths."""
        misses = (
            goal.read - self.read,
            goal.variety - self.variety,
            MIN_ACCURACY - self.accuracy,
            (self.haze - MAX_HAZE) / 10,
            MIN_ROUGHNESS - self.roughness,
            self.roughness - MAX_ROUGHNESS,
        )
        return sum(max(0, miss) for miss in misses)


def race(
    start: DigitPipeline, contender: Contender, seed: int, count: int, reward: Reward | None, device: str
) -> Iterator[tuple[Point, DigitPipeline]]:
    """Measuring waits until the run is over, so that it takes none of the run's time."""
    config = contender.config.replace(seed=seed)
    trainer = Trainer(start, config, reward, contender.objective, Ranks(device))
    pipe = trainer.result
    copies, due = [((0, 0.0, 0), start.unet)], FIRST_SECONDS
    for progress in trainer.run(None, lambda: False):
        if progress.seconds >= due or trainer.finished:
            copies.append(((progress.iteration, progress.seconds, progress.images), copy.deepcopy(pipe.unet)))
            due = progress.seconds * GROWTH
    fresh = SampleSettings(digits=config.digits, count=max(20, count // len(config.digits)), seed=SEED + seed % SEED)
    for clock, unet in copies:
        model = DigitPipeline(unet, start.scheduler).to(pipe.device)
        report = score_frame(sample_and_read(model, fresh))
        figures = (report.variety, report.accuracy, report.haze, report.roughness, report.distance)
        yield Point(contender.name, seed, *clock, report.read.value if report.read else torch.nan, *figures), model


def by_seed(points: Sequence[Point]) -> list[list[Point]]:
    return [[point for point in points if point.seed == seed] for seed in sorted({point.seed for point in points})]


def standing(points: Sequence[Point], goal: CompareSettings) -> Point:
    """Each seed's first point at the goal, or else its nearest; and of those, the median."""

    def rank(point: Point) -> tuple[float, float]:
        return point.shortfall(goal), point.seconds

    bests = sorted((min(run, key=rank) for run in by_seed(points)), key=rank)
    return bests[len(bests) // 2]
