"""What Legible's own two recipes do to the digits at their default settings."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.timing import Rows
from pipeline import FinetuneConfig, LegiblePipeline, SampleSettings, evaluate, finetune
from pipeline.evaluation.report import Report
from pipeline.readers.tesseract import DIGITS

SEED = 1000  # the defaults were chosen on others
PACE = {"grpo": 2.3, "critic": 3.4}  # iterations a second, as measured on two Zen 3 cores
FIGURES = ("variety", "shapes", "accuracy", "haze", "roughness")
OTHER_SAMPLERS = ({"guidance": 1}, {"guidance": 7}, {"steps": 20})


def lasting(seconds: int, recipe: str, classes: str, seed: int = SEED) -> FinetuneConfig:
    """In iterations, since in the same seconds one CPU does five times as many as another."""
    return FinetuneConfig(recipe=recipe, classes=classes, iterations=round(seconds * PACE[recipe]), seed=seed)


def trained(home: Path, recipe: str, classes: str, seconds: int, seed: int = SEED) -> tuple[LegiblePipeline, str]:
    """The model, and the run in words."""
    pipe, config = LegiblePipeline.from_pretrained("base"), lasting(seconds, recipe, classes, seed)
    for _ in finetune(pipe, config):
        pass
    pipe.save_pretrained(home / f"{recipe}-{classes}-{seconds}-{seed}")
    return pipe, f"`{recipe}`, {classes}, {config.iterations} iterations, seed {seed}"


def report_on(pipe: LegiblePipeline, classes: str, count: int, **sampler: Any) -> Report:
    return evaluate(pipe, SampleSettings(classes=classes, count=count, seed=7, **sampler))


def read(report: Report) -> float:
    assert report.read is not None
    return report.read.value


def means(reports: Sequence[Report]) -> str:
    figures = (f"{name} {statistics.mean(getattr(report, name) for report in reports):.3f}" for name in FIGURES)
    return ", ".join([f"read {statistics.mean(map(read, reports)):.3f}", *figures])


def measure(home: Path) -> Rows:
    for recipe in PACE:
        for seed in range(SEED, SEED + 3):
            pipe, run = trained(home, recipe, "5", 20, seed)
            yield run, means([report_on(pipe, "5", 500)]), ""
        reports, untaught = [], []
        for digit in DIGITS:
            pipe, run = trained(home, recipe, digit, 60)
            reports.append(report_on(pipe, digit, 500))
            untaught.append(report_on(pipe, ",".join(DIGITS.replace(digit, "")), 20))
            away = (f"{read(report_on(pipe, digit, 200, **sampler)):.2f} at {sampler}" for sampler in OTHER_SAMPLERS)
            yield run, means(reports[-1:]), f"read {', '.join(away)}"
        yield f"`{recipe}`, the mean of those ten", means(reports), f"the digits not taught: {means(untaught)}"
        pipe, run = trained(home, recipe, "0-9", 300)
        yield run, means([report_on(pipe, "0-9", 200)]), ""
