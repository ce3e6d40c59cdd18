"""Training one contender with one seed, and measuring it along the way."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from pipeline.comparison.points import Clock, Gauge, Goal, Point
from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.errors import InputError, OcrError, TrainingError
from pipeline.evaluation.frames import gallery
from pipeline.evaluation.reference import reference_of
from pipeline.evaluation.verdict import FOREIGN_SAMPLES
from pipeline.learning.ranks import Ranks
from pipeline.readers import tesseract
from pipeline.rewards.custom import RewardFunction
from pipeline.rewards.scoring import REWARDS, Scorer
from pipeline.settings.compare import DEFAULT_READ, UNITS, CompareSettings
from pipeline.settings.finetune import FinetuneConfig
from pipeline.settings.model import LACKS
from pipeline.settings.recipes import RECIPES
from pipeline.training.loop import Trainer
from pipeline.training.objective import Objective, Task

GROWTH = 1.2  # a run is measured after its first iteration, and then whenever it has spent this much more
SPARSE_GROWTH = 2.0  # for a diffusers model, which is slow to measure, and for a run that has only begun
BEGUN = 1 / 3  # of the way to the goal. Before that, twice the cost will not get a run there
MOST_ITERATIONS = 1_000_000
READING_REWARDS = {"ocr", "classifier", "tiered"}  # with no others, the read rate says it all


@dataclass(frozen=True)
class Contender:
    name: str
    config: FinetuneConfig  # fitted to the model
    objective: Callable[[Task], Objective] | None = None

    @property
    def published(self) -> bool:
        return self.objective is None and RECIPES[self.config.recipe].published


@dataclass(frozen=True)
class Result:
    """One run. Its points do not include the start."""

    contender: str
    seed: int
    points: list[Point]
    gallery: dict[str, Any] | None = None  # at its end
    failure: str = ""

    @property
    def arrival(self) -> Point | None:
        return next((point for point in self.points if point.reached), None)


class Race:
    """What contenders share. Making one refuses whatever cannot work.

    `judged_by` has the weights of built-in rewards, to measure by in place of a reward that is noisy.
    """

    def __init__(
        self,
        start: LegiblePipeline,
        settings: CompareSettings,
        reward: RewardFunction | None = None,
        judged_by: dict[str, float] | None = None,
    ) -> None:
        self.start, self.settings, self.reward, self.judged_by = start, settings, reward, judged_by
        weights = settings.model_dump(include=set(REWARDS), exclude_unset=True)
        config = FinetuneConfig(classes=settings.classes or start.info.first_lesson, **weights)
        self.config = config = config.fitted(start.info, own_reward=reward is not None)
        scorer = Scorer(config, start, reward)
        if judged_by:
            scorer = Scorer(FinetuneConfig(**judged_by).fitted(start.info, own_reward=True), start)
        self.goal = Goal(settings.target, self.read_to_reach(), settings.variety)
        scorer.labelled = self.goal.read is not None
        count = settings.with_defaults(count=FOREIGN_SAMPLES).count if start.foreign else settings.count
        reference_of(start)
        self.gauge, self.warm = Gauge(start, scorer, config.chosen, count, self.goal), False

    def read_to_reach(self) -> float | None:
        if self.settings.read is None:
            reading = self.config.ocr and not self.reward and self.config.reward_weights.keys() <= READING_REWARDS
            return DEFAULT_READ if reading and self.settings.target is None else None
        if not self.start.info.has("alphabet"):
            raise InputError(f"read cannot be a goal: {LACKS['alphabet']}")
        if not tesseract.executable():
            raise OcrError(tesseract.INSTALL_HELP)
        return self.settings.read

    def contender(self, spec: str, load: Callable[[str], Any]) -> Contender:
        """From RECIPE or FILE.py:NAME, followed by any number of ",setting=value"."""
        name, *changes = (part.strip() for part in spec.split(","))
        pairs = (change.partition("=") for change in [*(self.settings.changes or "").split(","), *changes])
        own = {key.strip().replace("-", "_"): value.strip() for key, _, value in pairs if key.strip() or value}
        if taken := own.keys() & {*REWARDS, *UNITS, "classes", "digits", "seed"}:
            raise InputError(f"Contenders share their reward, budget and seeds, so '{spec}' cannot set {taken.pop()}")
        objective = load(name) if ":" in name else None
        shared = self.config.model_dump(include={"classes", *REWARDS})
        # The loop knows no budget in images, so `run` ends those runs.
        length = self.settings.model_dump(include={"seconds", "iterations"})
        length["iterations"] = self.settings.iterations or (self.settings.images and MOST_ITERATIONS)
        config = FinetuneConfig(**shared | length | ({} if objective else {"recipe": name}) | own)
        return Contender(spec, config.fitted(self.start.info, own_reward=self.reward is not None), objective)

    def trainer(self, contender: Contender, seed: int) -> Trainer:
        ranks = Ranks(self.start.device)
        trainer = Trainer(self.start, contender.config.replace(seed=seed), self.reward, contender.objective, ranks)
        trainer.task.scorer.labelled = False  # nobody sees these samples, so reading them only costs time
        return trainer

    def run(self, contender: Contender, seed: int) -> Result:
        """A run that fails stays in the comparison, as one that never arrived."""
        if not self.warm:  # a process's first iteration is slow, and no contender should pay for that
            with suppress(TrainingError):
                train_until(self.trainer(contender, seed), "iterations", 1)
            self.warm = True
        trainer, unit, budget = self.trainer(contender, seed), self.settings.unit, self.settings.budget
        points: list[Point] = []
        due, arrived, last = 0.0, False, False
        try:
            while not last and not (arrived and self.settings.stop_at_goal):
                clock = train_until(trainer, unit, min(due, budget))
                last = trainer.finished or getattr(clock, unit) >= budget
                points.append(self.gauge.measure(trainer.result, clock, seed, last, arrived))
                arrived |= points[-1].reached
                sparse = self.start.foreign or self.goal.progress(self.gauge.start_point, points[-1]) < BEGUN
                due = getattr(clock, unit) * (SPARSE_GROWTH if sparse else GROWTH)
        except TrainingError as error:
            return Result(contender.name, seed, points, failure=str(error))
        shown = gallery(trainer.result, self.config.classes).to_json() if seed == self.settings.first_seed else None
        return Result(contender.name, seed, points, shown)


def train_until(trainer: Trainer, unit: str, amount: float) -> Clock:
    """The trainer's clock runs only inside its loop, so the loop is left for each measurement."""
    with closing(trainer.run(None, lambda: False)) as loop:
        for progress in loop:
            if getattr(Clock(progress.iteration, progress.seconds, progress.images), unit) >= amount:
                break
    return Clock(trainer.iteration, trainer.seconds, trainer.images)
