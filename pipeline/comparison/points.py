"""Measuring a model against a goal, on as few samples as will do."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch

from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.evaluation.estimates import Estimate
from pipeline.evaluation.faults import SLACK, Fault, faults_of
from pipeline.evaluation.report import Report, score_samples
from pipeline.evaluation.verdict import FOREIGN_CLASS_SAMPLES
from pipeline.rewards.scoring import Scorer
from pipeline.settings.sampling import SampleSettings
from pipeline.system.seeds import stream
from pipeline.system.torch_state import full_precision

SHAPES_ALLOWANCE = 0.07  # a bound on variety binds `shapes` too, less this
GLANCE_SHARE, LEAST_GLANCE = 0.25, 100  # of the samples, for a point that decides nothing


@dataclass(frozen=True)
class Goal:
    reward: float | None
    read: float | None
    variety: float

    @property
    def can_be_reached(self) -> bool:
        """Without a level to reach, recipes are ranked by their reward when the budget runs out."""
        return self.reward is not None or self.read is not None

    def progress(self, start: "Point", now: "Point") -> float:
        """The share of the way to its levels that a run has come."""

        def share(name: str, level: float) -> float:
            first, latest = start.figure(name) or 0, now.figure(name) or 0
            return 1 if latest >= level else max(0, latest - first) / abs(level - first or 1)

        levels = {"reward": self.reward, "read": self.read}
        return min((share(name, level) for name, level in levels.items() if level is not None), default=1)

    def __str__(self) -> str:
        levels = {"a reward": self.reward, "a read rate": self.read, "a variety": self.variety}
        return " and ".join(f"{name} of {level:g}" for name, level in levels.items() if level is not None)


@dataclass(frozen=True)
class Clock:
    iterations: int = 0
    seconds: float = 0.0
    images: int = 0  # scored in training


@dataclass(frozen=True)
class Point:
    """The model at one moment of one run, on fresh noise and at the default sampling settings."""

    clock: Clock
    count: int
    reward: Estimate
    figures: dict[str, float | None]  # None where one does not apply
    faults: list[str]
    sound: bool  # it kept the goal's variety, and has no fault that the start did not have
    reached: bool  # this is where the run first met the whole goal, in two measurements

    def figure(self, name: str) -> float | None:
        return self.reward.value if name == "reward" else self.figures[name]


@dataclass(frozen=True)
class Look:
    """One draw of samples."""

    reward: Estimate
    report: Report

    def is_sound(self, goal: Goal, inherited: list[Fault], doubt: bool = False) -> bool:
        """With `doubt`, whatever noise could explain is forgiven."""
        least = goal.variety - doubt * SLACK["collapsed"]
        varieties = ((self.report.variety, least), (self.report.shapes, least - SHAPES_ALLOWANCE))
        faults = (fault for fault in faults_of(self.report) if fault.excess > doubt * SLACK[fault.name])
        varied = all(value is None or value >= bound for value, bound in varieties)
        return varied and not any(fault.is_worse_than(inherited) for fault in faults)

    def meets(self, goal: Goal, inherited: list[Fault], doubt: bool = False) -> bool:
        levels = ((self.reward, goal.reward), (self.report.read, goal.read))
        high = all(level is None or (got and (got.high if doubt else got.value) >= level) for got, level in levels)
        return goal.can_be_reached and high and self.is_sound(goal, inherited, doubt)


@dataclass(frozen=True)
class Gauge:
    """Measures every contender of a comparison. At one seed they all get the same noise."""

    start: LegiblePipeline
    scorer: Scorer
    labels: tuple[int, ...]
    count: int
    goal: Goal

    def settings(self, count: int, *name: int | str) -> SampleSettings:
        each = max(FOREIGN_CLASS_SAMPLES, math.ceil(count / len(self.labels)))
        seed = stream("comparison", *name).initial_seed() % 2**32
        return SampleSettings(classes=self.labels, count=each, seed=seed).fitted(self.start.info)

    def look(self, model: LegiblePipeline, count: int, *name: int | str) -> Look:
        settings = self.settings(count, *name)
        with full_precision(model.device):
            scores = self.scorer(model.sample(settings), torch.tensor(settings.labels))
            return Look(Estimate.of_reward(scores), score_samples(model, scores.samples))

    @cached_property
    def start_look(self) -> Look:
        return self.look(self.start, self.count, "start")

    @cached_property
    def start_point(self) -> Point:
        return self.point(self.start_look, Clock())

    @cached_property
    def inherited(self) -> list[Fault]:
        return faults_of(self.start_look.report)

    def measure(self, model: LegiblePipeline, clock: Clock, seed: int, last: bool, arrived: bool) -> Point:
        """A glance; if that could be the goal, a full look; and if that is, another on noise never used before.

        The last look is the one recorded, so a point's figures are not the luckiest of several.
        """
        glance = max(LEAST_GLANCE, round(GLANCE_SHARE * self.count))
        if glance < self.count and not last:
            look = self.look(model, glance, "glance", seed)
            if arrived or not look.meets(self.goal, self.inherited, doubt=True):
                return self.point(look, clock)
        look = self.look(model, self.count, "full", seed)
        if arrived or not look.meets(self.goal, self.inherited):
            return self.point(look, clock)
        look = self.look(model, self.count, "confirmation", seed, clock.iterations)
        return self.point(look, clock, reached=look.meets(self.goal, self.inherited))

    def point(self, look: Look, clock: Clock, reached: bool = False) -> Point:
        report = look.report
        figures = {"read": report.read.value if report.read else None}
        figures |= {name: getattr(report, name) for name in ("variety", "shapes", "accuracy", "haze", "roughness")}
        figures["distance"] = report.distance if report.count >= self.count else None  # it depends on the count
        faults, sound = [fault.name for fault in faults_of(report)], look.is_sound(self.goal, self.inherited)
        return Point(clock, report.count, look.reward, figures, faults, sound, reached)
