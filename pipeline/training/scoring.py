"""Scoring a batch. A reward maps images (N, 28, 28) and their labels (N,) to N numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from pipeline.errors import InputError, LegibleError, OcrError, TrainingError
from pipeline.readers import strokes, tesseract
from pipeline.readers.classifier import shipped_classifier
from pipeline.rewards import REWARDS
from pipeline.settings import FinetuneConfig

Reward = Callable[[Tensor, Tensor], Any]
CUSTOM = "custom"


@dataclass(frozen=True)
class Samples:
    images: Tensor  # uint8, white on black, on the CPU
    labels: Tensor

    @cached_property
    def texts(self) -> list[str] | list[None]:
        return tesseract.read_if_installed(self.images)

    @cached_property
    def read(self) -> Tensor:
        return tesseract.hits(self.texts, self.labels)

    @cached_property
    def probabilities(self) -> Tensor:
        return shipped_classifier("reward").probabilities(self.images)

    @property
    def belief(self) -> Tensor:
        """The reward classifier's probability for the digit asked for."""
        return self.probabilities.gather(1, self.labels[:, None])[:, 0]

    @property
    def unread(self) -> Tensor:
        return torch.tensor([text == "" for text in self.texts])

    @property
    def thickness(self) -> Tensor:
        return strokes.thickness(self.images)

    @property
    def slant(self) -> Tensor:
        return strokes.slant(self.images)


@dataclass(frozen=True)
class Scores:
    samples: Samples
    parts: dict[str, Tensor]  # each reward before its weight
    total: Tensor


class Scorer:
    """The weighted sum of the built-in rewards and, with weight 1, the user's own."""

    def __init__(self, config: FinetuneConfig, custom: Reward | None = None) -> None:
        self.terms = {name: (weight, REWARDS[name]) for name, weight in config.reward_weights.items()}
        if custom is not None:
            self.terms[CUSTOM] = 1.0, lambda samples: call_checked(custom, samples)
        if not self.terms:
            raise InputError("Every reward has weight 0, so there is nothing to learn")
        if config.ocr and not tesseract.executable():
            raise OcrError(tesseract.INSTALL_HELP)

    @torch.no_grad()
    def __call__(self, images: Tensor, labels: Tensor) -> Scores:
        samples = Samples(images.cpu(), labels.cpu())
        parts = {name: reward(samples) for name, (_, reward) in self.terms.items()}
        if "ocr" in parts and None in samples.texts:
            raise OcrError(tesseract.INSTALL_HELP)
        total = torch.stack([weight * parts[name] for name, (weight, _) in self.terms.items()]).sum(0)
        return Scores(samples, parts, total)


def call_checked(reward: Reward, samples: Samples) -> Tensor:
    try:
        result = reward(samples.images.clone(), samples.labels.clone())
    except LegibleError:
        raise
    except Exception as error:
        raise TrainingError(f"The reward raised {type(error).__name__}: {error}") from error
    count = len(samples.labels)
    try:
        values = torch.as_tensor(result).float().cpu()
    except (TypeError, ValueError, RuntimeError):
        raise TrainingError(f"The reward returned {result!r:.40}, and should return {count} numbers") from None
    if values.shape != (count,):
        raise TrainingError(f"The reward returned shape {tuple(values.shape)}, and should return ({count},)")
    if not values.isfinite().all():
        raise TrainingError("The reward returned NaN or infinity")
    return values
