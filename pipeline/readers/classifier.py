"""CNNs for clean images: one that rewards, and a different one that judges."""

import math
from typing import Any

import torch
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor, nn

from pipeline.data.spec import ImageSpec, channels_first


class Classifier(ModelMixin, ConfigMixin):
    @register_to_config
    def __init__(
        self, images: dict[str, Any], channels: int = 16, kernel_size: int = 5, feature_width: int = 64
    ) -> None:
        super().__init__()
        spec = ImageSpec.from_config(images)
        self.body = nn.Sequential(
            nn.Conv2d(spec.channels, channels, kernel_size, stride=2, padding=kernel_size // 2),
            nn.ReLU(),
            nn.Conv2d(channels, 2 * channels, kernel_size, stride=2, padding=kernel_size // 2),
            nn.ReLU(),
            nn.Conv2d(2 * channels, 2 * channels, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(2 * channels * math.ceil(spec.height / 8) * math.ceil(spec.width / 8), feature_width),
        )
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(feature_width, len(spec.classes)))

    def forward(self, images: Tensor) -> Tensor:
        """Logits for images from 0 to 255."""
        return self.head(self.features(images))

    def features(self, images: Tensor) -> Tensor:
        return self.body((channels_first(images) / 255).to(memory_format=torch.channels_last))

    def probabilities(self, images: Tensor) -> Tensor:
        return torch.cat([self(batch) for batch in images.split(512)]).softmax(1)
