"""What each pretrained network minimises."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.data.spec import ImageSpec
from pipeline.diffusion.edm import Preconditioning
from pipeline.diffusion.unet import CompactDenoiser
from pipeline.pretraining.batches import Batch, warped
from pipeline.pretraining.scales import Scales

CLASSIFIER_WARP = 0.07


def add_noise(x0: Tensor, scales: Scales, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """x = x₀ + σε with a log-normal σ for each sample."""
    mean, std = scales.log_sigma
    sigma = (mean + std * torch.randn(len(x0), 1, 1, 1, generator=generator)).exp().to(x0.device)
    return x0 + sigma * torch.randn(x0.shape, generator=generator).to(x0.device), sigma


def denoising_loss(unet: Any, batch: Batch, generator: torch.Generator, scales: Scales, label_dropout: float) -> Tensor:
    """EDM's loss, (D − x₀)²/c_out². Dropped labels teach the same network D_∅."""
    denoiser, labels = CompactDenoiser.of(unet), batch.labels
    x0 = denoiser.images.encode(batch.images)
    x, sigma = add_noise(x0, scales, generator)
    if (null_label := denoiser.images.null_label) is not None:
        labels = labels.masked_fill(torch.rand(len(x0), generator=generator).to(x0.device) < label_dropout, null_label)
    errors = denoiser.denoise(x, sigma, labels) - x0
    return (errors / Preconditioning.at(sigma, denoiser.sigma_data).c_out).square().mean()


def noisy_classifier_loss(
    classifier: nn.Module, batch: Batch, generator: torch.Generator, scales: Scales, spec: ImageSpec
) -> Tensor:
    return F.cross_entropy(classifier(*add_noise(spec.encode(batch.images), scales, generator)), batch.labels)


def classifier_loss(classifier: nn.Module, batch: Batch, generator: torch.Generator) -> Tensor:
    """Cross-entropy on images that are slightly turned, sheared, scaled and moved."""
    return F.cross_entropy(classifier(warped(batch.images, CLASSIFIER_WARP, 0, generator)), batch.labels)
