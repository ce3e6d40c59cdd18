"""p(c | x, σ), for classifier guidance."""

from functools import cache
from pathlib import Path

import torch
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor, nn

from pipeline.diffusion.edm import Preconditioning
from pipeline.diffusion.layers import NoiseEmbedding, ResidualBlock
from pipeline.diffusion.tape import Tape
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
        return self.logits(x, sigma, Tape())

    def logits(self, x: Tensor, sigma: Tensor, tape: Tape) -> Tensor:
        c = Preconditioning.at(sigma)
        embedding = self.embed(c.c_noise)
        h = tape.scale(x, c.c_in).to(memory_format=torch.channels_last)
        h = tape.layer(self.to_7, tape.silu(tape.layer(self.stem, h)))
        h = tape.layer(self.to_dense, tape.flatten(tape.silu(tape.block(self.block_7, h, embedding))))
        return tape.layer(self.head, tape.silu(tape.block(self.dense, h, embedding)))

    @torch.no_grad()
    def score(self, x: Tensor, sigma: Tensor, labels: Tensor) -> Tensor:
        """∇ₓ log p(c | x, σ)."""
        tape = Tape()
        log_p = tape.log_softmax(self.logits(x, sigma, tape))
        return tape.backward(torch.zeros_like(log_p).scatter_(1, labels[:, None], 1))


@cache
def load_noisy_classifier(folder: Path, device: torch.device) -> NoisyClassifier:
    return load_frozen(NoisyClassifier, folder).to(device)


def shipped_score(x: Tensor, sigma: Tensor, labels: Tensor) -> Tensor:
    return load_noisy_classifier(classifiers_folder() / "noisy", x.device).score(x, sigma, labels)
