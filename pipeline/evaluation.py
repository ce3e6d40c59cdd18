"""How readable, faithful, varied and clean a model's digits are, against real ones."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.errors import InputError
from pipeline.files import write_whole
from pipeline.frames import Frame
from pipeline.locations import classifiers_folder
from pipeline.readers import strokes, tesseract
from pipeline.readers.classifier import DigitClassifier, shipped_classifier
from pipeline.settings import EVALUATION_COUNT, SampleSettings
from pipeline.torch_state import full_precision
from pipeline.weights import reading

REFERENCE_FILE = "reference.safetensors"
NEIGHBOURS = 3


@dataclass(frozen=True)
class Measurements:
    """One row for each image: all that scoring needs, so that real images need not be kept."""

    labels: Tensor
    read: Tensor  # 1 where Tesseract reads exactly the label; NaN without Tesseract
    judged: Tensor  # 1 where the judge names the label
    features: Tensor
    isolation: Tensor
    ink: Tensor
    haze: Tensor
    speckled: Tensor  # 1 where a pixel or more of ink lies apart from the digit
    first_differences: Tensor
    second_differences: Tensor

    @classmethod
    @torch.no_grad()
    def of(
        cls, images: Tensor, labels: Tensor, judge: DigitClassifier | None = None, texts: Sequence[str | None] = ()
    ) -> "Measurements":
        judge = judge or shipped_classifier("judge")
        features = torch.cat([judge.features(batch) for batch in images.split(512)])
        return cls(
            labels=labels,
            read=tesseract.hits(texts or tesseract.read_if_installed(images), labels),
            judged=(judge.head(features).argmax(1) == labels).float(),
            features=features,
            isolation=strokes.isolation(images, labels),
            ink=strokes.ink(images),
            haze=strokes.haze(images),
            speckled=(strokes.stray_ink(images) >= 1).float(),
            first_differences=strokes.variation(images, 1),
            second_differences=strokes.variation(images, 2),
        )

    def take(self, digits: list[int], count: int | None = None) -> "Measurements":
        """The first `count` of each of `digits`."""
        rows = torch.cat([(self.labels == digit).nonzero()[:count, 0] for digit in digits])
        return Measurements(*(column[rows] for column in vars(self).values()))

    @property
    def roughness(self) -> Tensor:
        return self.second_differences.sum() / self.first_differences.sum().clamp(min=1)


@dataclass(frozen=True)
class Reference:
    """Real digits. The test split is the yardstick, and training digits show what real handwriting scores on it."""

    test: Measurements
    train: Measurements
    tesseract_version: str

    def save(self, path: Path) -> None:
        splits = {"test": self.test, "train": self.train}
        tensors = {f"{split}/{name}": t for split, rows in splits.items() for name, t in vars(rows).items()}
        write_whole(path, save(tensors, metadata={"tesseract": self.tesseract_version}))

    @staticmethod
    @cache
    def load(path: Path) -> "Reference":
        with reading(path), safe_open(path, "pt") as file:
            test, train = (
                Measurements(*(file.get_tensor(f"{split}/{column.name}") for column in fields(Measurements)))
                for split in ("test", "train")
            )
            return Reference(test, train, file.metadata()["tesseract"])


def reference() -> Reference:
    return Reference.load(classifiers_folder() / REFERENCE_FILE)


@dataclass(frozen=True)
class Rate:
    """A share, with its 95% Wilson interval."""

    value: float
    low: float
    high: float
    count: int

    @classmethod
    def of(cls, hits: Tensor) -> "Rate | None":
        if hits.isnan().any():
            return None
        n, p, z = len(hits), hits.double().mean().item(), 1.96
        centre = (p + z**2 / (2 * n)) / (1 + z**2 / n)
        margin = z * math.sqrt(p * (1 - p) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
        return cls(p, max(0.0, centre - margin), min(1.0, centre + margin), n)

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f}–{self.high:.2f})"


@dataclass(frozen=True)
class Report:
    """`FIGURES` explains each. Read rates are None without Tesseract."""

    count: int
    read: Rate | None
    read_by_digit: dict[int, Rate | None]
    accuracy: float
    variety: float
    variety_by_digit: dict[int, float]
    haze: float
    specks: float
    specks_by_digit: dict[int, float]
    roughness: float
    ink: float
    precision: float
    recall: float
    distance: float

    def rows(self, figures: Iterable[str]) -> dict[str, str]:
        """The read rates and the named figures, as text."""
        by_digit = {f"read {digit}": rate for digit, rate in self.read_by_digit.items() if len(self.read_by_digit) > 1}
        rates = {name: str(rate or "needs Tesseract") for name, rate in {"read": self.read, **by_digit}.items()}
        return rates | {name: f"{getattr(self, name):.{DECIMALS.get(name, 2)}f}" for name in figures}


DECIMALS = {"accuracy": 3, "distance": 1}
FIGURES = {
    "accuracy": "Share that a CNN, never used as a reward, takes for the digit asked for.",
    "variety": "Pixel distance between samples of a digit. 1 is handwriting, 0 is one image.",
    "haze": "Grey level of the background, from 0 to 255.",
    "specks": "Share with a mark that lies apart from the digit.",
    "roughness": "Above 1, strokes are more ragged than real ones; below 1, blurred.",
    "ink": "Brightness against real digits. Above 1 is oversaturated or bold.",
    "precision": "Share of samples that lie near a real digit.",
    "recall": "Share of real digits that lie near a sample.",
    "distance": "Fréchet distance to real digits. Lower is closer.",
}


def variety_by_digit(isolation: Tensor, labels: Tensor) -> dict[int, float]:
    real = reference().test
    return {
        digit: (isolation[labels == digit].mean() / real.isolation[real.labels == digit].mean()).item()
        for digit in labels.unique().tolist()
    }


def coverage(points: Tensor, manifold: Tensor) -> float:
    """Share of `points` within some manifold point's distance to its third neighbour. Kynkäänniemi et al. 2019."""
    radii = torch.cdist(manifold, manifold).kthvalue(min(NEIGHBOURS + 1, len(manifold)), dim=1).values
    return (torch.cdist(points, manifold) <= radii).any(1).float().mean().item()


def frechet_distance(a: Tensor, b: Tensor) -> float:
    """|μa − μb|² + tr(Σa + Σb − 2(Σa^½ Σb Σa^½)^½), between Gaussians fitted to two sets of rows."""
    a, b = a.double(), b.double()
    # With Σ = RᵀR, the trace of that root is the sum of the singular values of Ra Rbᵀ.
    root_a, root_b = (torch.linalg.qr((x - x.mean(0)) / math.sqrt(len(x) - 1), mode="r").R for x in (a, b))
    traces = root_a.square().sum() + root_b.square().sum() - 2 * torch.linalg.svdvals(root_a @ root_b.T).sum()
    return ((a.mean(0) - b.mean(0)).square().sum() + traces).item()


def score(samples: Measurements) -> Report:
    digits, counts = (values.tolist() for values in samples.labels.unique(return_counts=True))
    real = reference().test.take(digits)
    # Precision and recall depend on how dense each set is, so the two get the same size.
    matched = min(*counts, len(real.labels) // len(digits))
    ours, theirs = samples.take(digits, matched).features, real.take(digits, matched).features
    variety = variety_by_digit(samples.isolation, samples.labels)
    return Report(
        count=len(samples.labels),
        read=Rate.of(samples.read),
        read_by_digit={digit: Rate.of(samples.read[samples.labels == digit]) for digit in digits},
        accuracy=samples.judged.mean().item(),
        variety=sum(variety.values()) / len(variety),
        variety_by_digit=variety,
        haze=samples.haze.mean().item(),
        specks=samples.speckled.mean().item(),
        specks_by_digit={digit: samples.speckled[samples.labels == digit].mean().item() for digit in digits},
        roughness=(samples.roughness / real.roughness).item(),
        ink=(samples.ink.mean() / real.ink.mean()).item(),
        precision=coverage(ours, theirs),
        recall=coverage(theirs, ours),
        distance=frechet_distance(samples.features, real.features),
    )


def score_frame(frame: Frame) -> Report:
    return score(Measurements.of(torch.tensor(frame.images), torch.tensor(frame.digits), texts=frame.texts))


def sample_and_read(pipe: DigitPipeline, settings: SampleSettings, rows: range | None = None) -> Frame:
    images = pipe.sample(settings, rows).numpy()
    digits = settings.labels if rows is None else [settings.place(row)[0] for row in rows]
    return Frame(images, digits, tesseract.read_if_installed(images))


def evaluate(pipe: DigitPipeline, settings: SampleSettings | None = None) -> Report:
    """Sample and score: by default, 200 of every digit."""
    settings = settings or SampleSettings(count=EVALUATION_COUNT)
    if settings.count <= NEIGHBOURS:
        raise InputError(f"count cannot be {settings.count}: evaluation needs more than {NEIGHBOURS} of each digit")
    with full_precision(pipe.device):
        return score_frame(sample_and_read(pipe, settings))


def evaluate_real(settings: SampleSettings) -> Report:
    """The same figures for as many real digits, or for all that were measured."""
    return score(reference().train.take(list(settings.digits), settings.count))
