"""What each pretrained network minimises."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.diffusion.edm import Denoiser, Preconditioning, encode
from pipeline.options import NULL_LABEL
from pipeline.training.data import Digits

P_MEAN, P_STD = 0.3, 1.3  # of ln σ; higher than EDM's, as a digit's shape is decided between σ = 1 and 5


def add_noise(x0: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """x = x₀ + σε with a log-normal σ for each sample."""
    sigma = (P_MEAN + P_STD * torch.randn(len(x0), 1, 1, 1, generator=generator)).exp().to(x0.device)
    return x0 + sigma * torch.randn(x0.shape, generator=generator).to(x0.device), sigma


def denoising_loss(unet: nn.Module, batch: Digits, generator: torch.Generator, label_dropout: float) -> Tensor:
    """EDM's loss, (D − x₀)²/c_out². Dropped labels teach the same network D_∅."""
    x0 = encode(batch.images)
    x, sigma = add_noise(x0, generator)
    dropped = torch.rand(len(x0), generator=generator).to(x0.device) < label_dropout
    denoised = Denoiser(unet)(x, sigma, batch.labels.masked_fill(dropped, NULL_LABEL))
    return ((denoised - x0) / Preconditioning.at(sigma).c_out).square().mean()


def noisy_classifier_loss(classifier: nn.Module, batch: Digits, generator: torch.Generator) -> Tensor:
    return F.cross_entropy(classifier(*add_noise(encode(batch.images), generator)), batch.labels)


def classifier_loss(classifier: nn.Module, batch: Digits, generator: torch.Generator) -> Tensor:
    """Cross-entropy on digits that are slightly turned, sheared, scaled and moved."""
    images = batch.images[:, None].float()
    warp = torch.eye(2, 3) + 0.07 * torch.randn(len(images), 2, 3, generator=generator)
    with torch.autocast(images.device.type, enabled=False):
        grid = F.affine_grid(warp.to(images.device), list(images.shape), align_corners=False)
        warped = F.grid_sample(images, grid, align_corners=False)
    return F.cross_entropy(classifier(warped[:, 0]), batch.labels)
