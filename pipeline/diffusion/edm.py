"""EDM's view of an image and of a network (Karras et al. 2022): x = x₀ + σε."""

from dataclasses import dataclass

import torch
from torch import Tensor

IMAGE_SHAPE = (1, 28, 28)
SIGMA_DATA = 0.6  # MNIST's standard deviation on a scale of -1 to 1
BLACK = -0.26  # and where black lies once its mean is 0
CPU_BATCH = 128  # the activations of a larger one fall out of the cache

# Freeing one large block teaches glibc to keep such blocks, so activations stop costing page faults.
bytes(31 * 2**20)


def encode(images: Tensor) -> Tensor:
    """uint8 (N, 28, 28) to the model's space, (N, 1, 28, 28)."""
    return images[:, None] / 127.5 + BLACK


def brightness(x: Tensor) -> Tensor:
    """The model's space to (N, 1, 28, 28) with black at 0 and white at 1, not clamped."""
    return (x - BLACK) / 2


def decode(x: Tensor) -> Tensor:
    """The model's space to uint8 (N, 28, 28)."""
    return (brightness(x[:, 0].float()).clamp(0, 1) * 255).round().to(torch.uint8)


@dataclass(frozen=True)
class Preconditioning:
    """The coefficients of Table 1 at one σ, or at one for each sample."""

    c_in: Tensor
    c_skip: Tensor
    c_out: Tensor
    c_noise: Tensor

    @classmethod
    def at(cls, sigma: Tensor, sigma_data: float = SIGMA_DATA) -> "Preconditioning":
        sigma = sigma.reshape(-1, 1, 1, 1)
        c_in = (sigma**2 + sigma_data**2).rsqrt()
        return cls(c_in, (sigma_data * c_in) ** 2, sigma * sigma_data * c_in, sigma.flatten().log() / 4)


@dataclass(frozen=True)
class Denoiser:
    """D(x, σ, c) = c_skip·x + c_out·F(c_in·x, c_noise, c), around any network F."""

    network: torch.nn.Module

    def __call__(self, x: Tensor, sigma: Tensor, labels: Tensor) -> Tensor:
        c = Preconditioning.at(sigma)
        if len(x) <= CPU_BATCH or not x.is_cpu or torch.is_grad_enabled():
            raw = self.network(c.c_in * x, c.c_noise, labels)
        else:
            columns = (c.c_in * x, c.c_noise.expand(len(x)), labels)
            batches = zip(*(column.split(CPU_BATCH) for column in columns), strict=True)
            raw = torch.cat([self.network(*batch) for batch in batches])
        return c.c_skip * x + c.c_out * raw
