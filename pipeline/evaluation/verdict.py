"""Before and after, on fresh noise and with the sampler that users get."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import torch

from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.evaluation.report import Report, score_samples
from pipeline.rewards.custom import SENTENCE
from pipeline.rewards.scoring import REWARDS, Scorer
from pipeline.settings.model import ModelInfo
from pipeline.settings.sampling import SampleSettings

SEED = 2**31  # rollouts draw from other streams altogether, and no gallery opens on this one
# In all; and for each class, while there are few enough.
SAMPLES, CLASS_SAMPLES, MOST_SAMPLES = 300, 50, 1300
FOREIGN_SAMPLES, FOREIGN_CLASS_SAMPLES = 64, 8
MIN_VARIETY, MIN_CLASS_VARIETY, MAX_ROUGHNESS = 0.6, 0.4, 1.12
# These three give way where the real images are themselves hard to name, hazy or speckled.
MIN_ACCURACY, MAX_HAZE, MAX_CLASS_SPECKS = 0.95, 1.0, 0.3
ACCURACY_MARGIN, HAZE_FACTOR, SPECKS_MARGIN = 0.03, 2, 0.25


@dataclass(frozen=True)
class Assessment:
    """One model's half of a verdict."""

    report: Report
    rewards: dict[str, float] = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)  # what each reward's sentence reports

    @classmethod
    def of(cls, pipe: LegiblePipeline, settings: SampleSettings, scorer: Scorer) -> "Assessment":
        scores = scorer(pipe.sample(settings), torch.tensor(settings.labels))
        rewards = {name: part.mean().item() for name, part in scores.parts.items()}
        return cls(score_samples(pipe, scores.samples), rewards, scorer.figures(scores))


@dataclass(frozen=True)
class Verdict:
    before: Assessment
    after: Assessment

    @property
    def changes(self) -> str:
        """What became of each reward. The classifiers' only keep a run on its class, unless they are all it has."""
        figures = self.after.figures
        names = [name for name in figures if name not in ("classifier", "tiered")] or list(figures)
        sentences = {name: REWARDS[name].sentence if name in REWARDS else SENTENCE for name in names}
        filled = (
            text.format(before=self.before.figures[name], after=figures[name]) for name, text in sentences.items()
        )
        return " ".join(dict.fromkeys(filled))

    @property
    def faults(self) -> list[str]:
        """What is wrong with the model after, in plain words."""
        return list(faults_of(self.after.report))

    @property
    def summary(self) -> str:
        judged = self.after.report.accuracy is not None
        return " ".join(self.faults) or f"It stayed {'varied, clean and recognisable' if judged else 'varied'}."

    @property
    def rows(self) -> list[tuple[str, str, str]]:
        """A figure's name, before and after."""
        before, after = (
            side.report.rows(("accuracy", "variety", "haze", "specks", "roughness"))
            | {f"reward: {name}": f"{value:.2f}" for name, value in side.rewards.items()}
            for side in (self.before, self.after)
        )
        return [(name, before.get(name, ""), after[name]) for name in after]


def faults_of(report: Report) -> Iterator[str]:
    typical, varieties = report.typical, {n: v for n, v in report.variety_by_class.items() if v is not None}
    lowest, name = min(((value, name) for name, value in varieties.items()), default=(1.0, ""))
    if report.variety is not None and report.variety < MIN_VARIETY:
        yield f"It collapsed: its samples look alike, with {report.variety:.0%} of the variety of {report.relative_to}."
    elif lowest < MIN_CLASS_VARIETY:
        yield f"Class {name} collapsed, to {lowest:.0%} of the variety of {report.relative_to}."
    if (report.haze or 0) > max(MAX_HAZE, HAZE_FACTOR * (typical.haze or 0)):
        yield f"It dirtied its background, to a grey level of {report.haze:.1f}."
    for name, specks in sorted(report.specks_by_class.items(), key=lambda item: -(item[1] or 0)):
        if (specks or 0) > max(MAX_CLASS_SPECKS, (typical.specks_by_class.get(name) or 0) + SPECKS_MARGIN):
            yield f"It puts stray marks in {specks:.0%} of its samples{f' of {name}' if name else ''}."
            break
    if (report.roughness or 0) > MAX_ROUGHNESS:
        yield f"Its edges are ragged, {report.roughness:.2f} times as rough as those of {report.relative_to}."
    if report.accuracy is not None and report.accuracy < min(MIN_ACCURACY, (typical.accuracy or 1) - ACCURACY_MARGIN):
        yield f"Only {report.accuracy:.0%} still look like the class asked for."


def verdict_settings(labels: tuple[int, ...], model: ModelInfo) -> SampleSettings:
    in_all, each = (FOREIGN_SAMPLES, FOREIGN_CLASS_SAMPLES) if model.foreign else (SAMPLES, CLASS_SAMPLES)
    count = max(min(each, MOST_SAMPLES // len(labels)), in_all // len(labels), FOREIGN_CLASS_SAMPLES)
    return SampleSettings(classes=labels, count=count, seed=SEED).fitted(model)
