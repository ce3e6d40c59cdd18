"""How readable, faithful, varied and clean a model's images are, against its reference."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from pipeline.data.spec import ImageSpec
from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.errors import InputError
from pipeline.evaluation.estimates import Estimate
from pipeline.evaluation.frames import Frame, draw_samples
from pipeline.evaluation.measurements import Measurements
from pipeline.evaluation.reference import Reference, reference_of
from pipeline.evaluation.statistics import NEIGHBOURS, Rate, frechet_distance, lies_near
from pipeline.readers.elsewhere import can_be_read, read_elsewhere, read_in_lines
from pipeline.readers.samples import Samples
from pipeline.rewards.custom import CUSTOM, RewardFunction
from pipeline.rewards.scoring import REWARDS, Scorer
from pipeline.settings.finetune import FinetuneConfig
from pipeline.settings.sampling import EVALUATION_COUNT, SampleSettings
from pipeline.system.torch_state import full_precision

DECIMALS = {"accuracy": 3, "distance": 1}
ELSEWHERE_COUNT = 100  # of each class, since each is read four more times
LINES = 300
FIGURES = {
    "elsewhere": "Mean read rate under four other set-ups of Tesseract.",
    "lines": "Share of random lines of six samples that Tesseract reads exactly.",
    "accuracy": "Share that a CNN, never used as a reward, takes for the class asked for.",
    "variety": "Pixel distance between samples of a class. 1 is the reference's, and 0 is one image.",
    "shapes": "The same after undoing each image's shift, slant and size.",
    "haze": "Grey level of the background, from 0 to 255.",
    "specks": "Share with a mark that lies apart from the rest.",
    "roughness": "Above 1, edges are more ragged than the reference's; below 1, blurred.",
    "ink": "Ink or brightness against the reference's. Above 1 is oversaturated or bold.",
    "precision": "Share of samples that lie near a real image.",
    "recall": "Share of real images that lie near a sample.",
    "distance": "Fréchet distance to real images. Lower is closer.",
}


@dataclass(frozen=True)
class Typical:
    """The reference's own values, for the figures that are not relative to it. A real i has a speck."""

    accuracy: float | None
    haze: float | None
    specks_by_class: Mapping[str, float | None]


@dataclass(frozen=True)
class Report:
    """`FIGURES` explains each. One that does not apply to the model is None, as read rates are without Tesseract."""

    count: int
    relative_to: str
    read: Rate | None
    read_by_class: dict[str, Rate | None]  # empty unless the classes are characters
    accuracy: float | None
    variety: float | None
    variety_by_class: dict[str, float | None]
    haze: float | None
    specks: float | None
    specks_by_class: dict[str, float | None]
    roughness: float | None
    ink: float | None
    precision: float | None
    recall: float | None
    distance: float | None
    typical: Typical
    shapes: float | None = None
    # Only `evaluate` fills in the rest, when it is asked to.
    elsewhere: float | None = None
    elsewhere_by_class: dict[str, float | None] = field(default_factory=dict)
    lines: float | None = None
    reward: Estimate | None = None  # the weighted sum
    rewards: dict[str, Estimate] = field(default_factory=dict)  # each before its weight

    def rows(self, figures: Iterable[str]) -> dict[str, str]:
        """The rewards, the read rates and the named figures, as text. Those that do not apply are left out."""
        rates = {"read": self.read} if self.read_by_class else {}
        rates |= {f"read {name}": rate for name, rate in self.read_by_class.items() if len(self.read_by_class) > 1}
        values = {name: value for name in figures if (value := getattr(self, name)) is not None}
        rewards = {"reward": self.reward} if self.reward else {}
        rewards |= {f"reward: {name}": part for name, part in self.rewards.items() if part != self.reward}
        return {name: str(rate or "needs Tesseract") for name, rate in (rewards | rates).items()} | {
            name: f"{value:.{DECIMALS.get(name, 2)}f}" for name, value in values.items()
        }


def mean(values: Tensor | float) -> float | None:
    result = torch.as_tensor(values).float().mean().item()
    return result if math.isfinite(result) else None


def score(samples: Measurements, reference: Reference, spec: ImageSpec) -> Report:
    labels = samples.labels.unique().tolist()
    real, variety = reference.test.take(labels), reference.variety_by_class(samples.isolation, samples.labels)
    shapes = reference.variety_by_class(samples.shape_isolation, samples.labels, "shape_isolation")

    def specks_by_class(rows: Measurements) -> dict[str, float | None]:
        return {spec.name(label): mean(rows.speckled[rows.labels == label]) for label in labels}

    reads = {spec.name(label): Rate.of(samples.read[samples.labels == label]) for label in labels if spec.alphabet}
    return Report(
        count=len(samples.labels),
        relative_to=reference.source,
        read=Rate.of(samples.read),
        read_by_class=reads,
        accuracy=mean(samples.judged),
        variety=mean(torch.tensor(list(variety.values()))),
        variety_by_class={spec.name(label): mean(value) for label, value in variety.items()},
        shapes=mean(torch.tensor(list(shapes.values()))),
        haze=mean(samples.haze),
        specks=mean(samples.speckled),
        specks_by_class=specks_by_class(samples),
        roughness=mean(samples.roughness / real.roughness),
        ink=mean(samples.ink.mean() / real.ink.mean()),
        **feature_figures(samples, real, labels),
        typical=Typical(mean(real.judged), mean(real.haze), specks_by_class(real)),
    )


def feature_figures(samples: Measurements, real: Measurements, labels: list[int]) -> dict[str, Any]:
    if not samples.features.shape[1] or len(samples.labels) < 2:
        return dict.fromkeys(("precision", "recall", "distance"))
    # Precision and recall depend on how dense each set is, so the two get the same size.
    matched = min(*samples.labels.unique(return_counts=True)[1].tolist(), len(real.labels) // len(labels))
    ours, theirs = samples.take(labels, matched), real.take(labels, matched)
    # A blank image has hardly any features, which puts it amid all the classes.
    drawn = ours.first_differences > 0
    return {
        "precision": mean(lies_near(ours.features, theirs.features) & drawn),
        "recall": mean(lies_near(theirs.features, ours.features)),
        "distance": frechet_distance(samples.features, real.features),
    }


def score_samples(pipe: LegiblePipeline, samples: Samples) -> Report:
    return score(Measurements.of(samples), reference_of(pipe), pipe.images)


def score_frame(pipe: LegiblePipeline, frame: Frame) -> Report:
    return score_samples(pipe, frame.as_samples(pipe))


def evaluate(
    pipe: LegiblePipeline,
    settings: SampleSettings | None = None,
    *,
    reward: RewardFunction | None = None,
    elsewhere: bool = False,
    **weights: float,
) -> Report:
    """Sample and score: by default, 200 of every class.

    Args:
        reward: Your own, to report with an interval.
        elsewhere: Also read them under other set-ups of Tesseract and in lines, which is slow.
        weights: Of built-in rewards to add to it, such as `jpeg=1`.
    """
    settings = settings or SampleSettings(count=EVALUATION_COUNT)
    if settings.count <= NEIGHBOURS:
        raise InputError(f"count cannot be {settings.count}: evaluation needs more than {NEIGHBOURS} of each class")
    if unknown := weights.keys() - REWARDS.keys():
        raise InputError(f"There is no reward called {unknown.pop()}; the built-in ones are {', '.join(REWARDS)}")
    config = FinetuneConfig(**weights).fitted(pipe.info, own_reward=True)
    scorer = Scorer(config, pipe, reward) if reward or config.reward_weights else None
    with full_precision(pipe.device):
        samples = draw_samples(pipe, settings)
        scores = scorer(samples.images, samples.labels) if scorer else None
        report = score_samples(pipe, scores.samples if scores else samples)
        if scores:
            parts = {name: Estimate.of(part, part if name == CUSTOM else None) for name, part in scores.parts.items()}
            report = replace(report, reward=Estimate.of_reward(scores), rewards=parts)
        return with_other_readings(report, samples) if elsewhere and can_be_read(samples) else report


def with_other_readings(report: Report, samples: Samples) -> Report:
    labels = samples.labels.unique().tolist()
    rows = torch.cat([(samples.labels == label).nonzero()[:ELSEWHERE_COUNT, 0] for label in labels])
    some = replace(samples, images=samples.images[rows], labels=samples.labels[rows])
    read = read_elsewhere(some)
    by_class = {samples.spec.name(label): mean(read[some.labels == label]) for label in labels}
    lines = read_in_lines(samples, LINES)
    return replace(report, elsewhere=mean(read), elsewhere_by_class=by_class, lines=mean(lines))


def evaluate_real(pipe: LegiblePipeline, settings: SampleSettings) -> Report | None:
    """The same figures for as many of the model's real images, or for all that were measured, if any were."""
    reference, labels = reference_of(pipe), list(settings.fitted(pipe.info).chosen)
    return score(reference.train.take(labels, settings.count), reference, pipe.images) if reference.train else None
