"""Before and after, on fresh noise and with the sampler that users get."""

from dataclasses import dataclass

from torch import Tensor

from pipeline.evaluation import Measurements, Report, score
from pipeline.settings import SampleSettings
from pipeline.training.scoring import Scorer

SEED = 2**31  # rollouts draw from other streams altogether, and no gallery opens on this one
MIN_VARIETY, MIN_DIGIT_VARIETY, MIN_ACCURACY = 0.6, 0.4, 0.95
MAX_HAZE, MAX_DIGIT_SPECKS, MAX_ROUGHNESS = 1.0, 0.3, 1.12


@dataclass(frozen=True)
class Side:
    report: Report
    rewards: dict[str, float]

    @classmethod
    def of(cls, images: Tensor, labels: Tensor, scorer: Scorer) -> "Side":
        scores = scorer(images, labels)
        report = score(Measurements.of(images, labels, texts=scores.samples.texts))
        return cls(report, {name: part.mean().item() for name, part in scores.parts.items()})


@dataclass(frozen=True)
class Verdict:
    before: Side
    after: Side

    @property
    def faults(self) -> list[str]:
        """What is wrong with the model after, in plain words."""
        report = self.after.report
        digit, lowest = min(report.variety_by_digit.items(), key=lambda item: item[1])
        speckled, specks = max(report.specks_by_digit.items(), key=lambda item: item[1])
        checks = {
            f"It collapsed: its samples look alike, with {report.variety:.0%} of handwriting's variety.": (
                report.variety < MIN_VARIETY
            ),
            f"Its {digit}s collapsed, to {lowest:.0%} of handwriting's variety.": (
                report.variety >= MIN_VARIETY and lowest < MIN_DIGIT_VARIETY
            ),
            f"It dirtied its background, to a grey level of {report.haze:.1f}.": report.haze > MAX_HAZE,
            f"It puts stray marks beside {specks:.0%} of its {speckled}s.": specks > MAX_DIGIT_SPECKS,
            f"Its strokes are ragged, {report.roughness:.2f} times as rough as real ones.": (
                report.roughness > MAX_ROUGHNESS
            ),
            f"Only {report.accuracy:.0%} still look like the digit asked for.": report.accuracy < MIN_ACCURACY,
        }
        return [fault for fault, found in checks.items() if found]

    @property
    def summary(self) -> str:
        return " ".join(self.faults) or "It stayed varied, clean and recognisable."

    @property
    def rows(self) -> list[tuple[str, str, str]]:
        """A figure's name, before and after."""
        before, after = (
            side.report.rows(("accuracy", "variety", "haze", "specks", "roughness"))
            | {f"reward: {name}": f"{value:.2f}" for name, value in side.rewards.items()}
            for side in (self.before, self.after)
        )
        return [(name, before[name], after[name]) for name in after]


def verdict_settings(digits: tuple[int, ...]) -> SampleSettings:
    return SampleSettings(digits=digits, count=max(50, 300 // len(digits)), seed=SEED)
