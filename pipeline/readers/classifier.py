"""CNNs for clean digits: one that rewards, and a different one that judges."""

from functools import cache
from pathlib import Path
from typing import Literal

import torch
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor, nn

from pipeline.locations import classifiers_folder
from pipeline.weights import load_frozen


class DigitClassifier(ModelMixin, ConfigMixin):
    @register_to_config
    def __init__(self, channels: int = 16, kernel_size: int = 5, feature_width: int = 64) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(1, channels, kernel_size, stride=2, padding=kernel_size // 2),
            nn.ReLU(),
            nn.Conv2d(channels, 2 * channels, kernel_size, stride=2, padding=kernel_size // 2),
            nn.ReLU(),
            nn.Conv2d(2 * channels, 2 * channels, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(2 * channels * 4 * 4, feature_width),
        )
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(feature_width, 10))

    def forward(self, images: Tensor) -> Tensor:
        """Logits for images (N, 28, 28) from 0 to 255."""
        return self.head(self.features(images))

    def features(self, images: Tensor) -> Tensor:
        return self.body((images[:, None] / 255).to(memory_format=torch.channels_last))

    def probabilities(self, images: Tensor) -> Tensor:
        return torch.cat([self(batch) for batch in images.split(512)]).softmax(1)


@cache
@torch.inference_mode(False)  # or a later fine-tune could not differentiate through it
def load_classifier(folder: Path) -> DigitClassifier:
    return load_frozen(DigitClassifier, folder)


def shipped_classifier(role: Literal["reward", "judge"]) -> DigitClassifier:
    return load_classifier(classifiers_folder() / role)
