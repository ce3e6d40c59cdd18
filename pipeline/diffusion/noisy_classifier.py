"""p(c | x, σ), for classifier guidance."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.diffusion.edm import Preconditioning
from pipeline.diffusion.layers import NoiseEmbedding, ResidualBlock
from pipeline.locations import classifiers_folder
from pipeline.weights import load_frozen


class NoisyClassifier(ModelMixin, ConfigMixin):
    """Smooth throughout, since it is used for its gradient."""

    @register_to_config
    def __init__(self, channels: int = 24, dense_width: int = 128, embedding_width: int = 32) -> None:
        super().__init__()
        self.embed = nn.Sequential(NoiseEmbedding(embedding_width), nn.SiLU())
        self.stem = nn.Conv2d(1, channels, 6, stride=2, padding=2)
        self.to_7 = nn.Conv2d(channels, channels, 4, stride=2, padding=1)
        self.block_7 = ResidualBlock(channels, embedding_width)
        self.to_dense = nn.Linear(7 * 7 * channels, dense_width)
        self.dense = ResidualBlock(dense_width, embedding_width, dense=True)
        self.head = nn.Linear(dense_width, 10)

    def forward(self, x: Tensor, sigma: Tensor) -> Tensor:
        """Logits, (N, 10)."""
        c = Preconditioning.at(sigma)
        embedding = self.embed(c.c_noise)
        h = self.to_7(F.silu(self.stem((c.c_in * x).to(memory_format=torch.channels_last))))
        h = self.to_dense(F.silu(self.block_7(h, embedding)).flatten(1))
        return self.head(F.silu(self.dense(h, embedding)))


@cache
def load_noisy_classifier(folder: Path, device: torch.device) -> NoisyClassifier:
    return load_frozen(NoisyClassifier, folder).to(device)


def class_score(logits: Callable[[Tensor, Tensor], Tensor], x: Tensor, sigma: Tensor, labels: Tensor) -> Tensor:
    """∇ₓ log p(c | x, σ)."""
    with torch.inference_mode(False), torch.enable_grad():
        probe = x.detach().clone().requires_grad_()
        log_p = logits(probe, sigma.clone()).log_softmax(1).gather(1, labels[:, None].clone())
        return torch.autograd.grad(log_p.sum(), probe)[0]


def shipped_score(x: Tensor, sigma: Tensor, labels: Tensor) -> Tensor:
    with torch.inference_mode(False):  # weights loaded in inference mode could never be differentiated through
        classifier = load_noisy_classifier(classifiers_folder() / "noisy", x.device)
    return class_score(classifier, x, sigma, labels)
