"""Our own network."""

import math
from typing import Any

import torch
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.data.spec import ImageSpec
from pipeline.diffusion.denoiser import EDMDenoiser
from pipeline.diffusion.layers import NoiseEmbedding, ResidualBlock

DENSE_LAYERS = ("to_dense", "bottleneck", "from_dense")
CACHED_PIXELS, KEPT_PIXELS = 100_352, 1_600_000  # in a batch: what fits a CPU's cache, and about 1 GB of activations


class CompactUNet(ModelMixin, ConfigMixin):
    """A class-conditional U-Net for small images: half size, quarter size, then a dense bottleneck.

    Dense layers can hold a centred object's whole shape. They have most of the parameters and do almost
    none of the arithmetic. The layers are named after their size for a digit, 14 and 7.
    """

    @register_to_config
    def __init__(
        self,
        images: dict[str, Any],
        sigma_data: float,
        channels: int = 32,
        dense_width: int = 256,
        dense_blocks: int = 3,
        embedding_width: int = 64,
    ) -> None:
        super().__init__()
        self.spec = spec = ImageSpec.from_config(images)
        self.quarter = math.ceil(spec.height / 4), math.ceil(spec.width / 4)
        wide, thin = 2 * channels, channels // 2
        self.embed_noise = NoiseEmbedding(embedding_width)
        self.embed_label = nn.Embedding(len(spec.classes) + 1, embedding_width)
        self.embed = nn.Sequential(nn.SiLU(), nn.Linear(embedding_width, embedding_width), nn.SiLU())

        self.stem = nn.Conv2d(spec.channels, channels, 4, stride=2, padding=1)
        self.down_14 = ResidualBlock(channels, embedding_width)
        self.to_7 = nn.Conv2d(channels, wide, 2, stride=2)
        self.squeeze = nn.Conv2d(wide, thin, 1)
        self.to_dense = nn.Linear(math.prod(self.quarter) * thin, dense_width)
        self.bottleneck = nn.ModuleList(
            ResidualBlock(dense_width, embedding_width, dense=True) for _ in range(dense_blocks)
        )
        self.from_dense = nn.Linear(dense_width, math.prod(self.quarter) * thin)
        self.expand = nn.Conv2d(thin, wide, 1)
        self.up_7 = ResidualBlock(wide, embedding_width)
        self.to_14 = nn.Conv2d(wide, channels, 1)
        self.up_14 = ResidualBlock(channels, embedding_width)
        self.head = nn.Conv2d(channels, 4 * spec.channels, 3, padding=1)
        nn.init.zeros_(self.head.weight)

    def forward(self, sample: Tensor, timestep: Tensor, class_labels: Tensor) -> Tensor:
        """F(c_in·x, c_noise, c), shaped like `sample`. `timestep` is one c_noise or N."""
        c_noise = torch.as_tensor(timestep, device=sample.device).reshape(-1)
        embedding = self.embed(self.embed_noise(c_noise) + self.embed_label(class_labels))

        height, width = sample.shape[2:]
        if height % 4 or width % 4:
            sample = F.pad(sample, (0, -width % 4, 0, -height % 4))
        # Convolutions are fastest channels-last, and every later one inherits this layout.
        sample = sample.to(self.stem.weight.dtype, memory_format=torch.channels_last)
        skip_14 = self.down_14(self.stem(sample), embedding)
        skip_7 = self.to_7(skip_14)
        h = self.to_dense(self.squeeze(skip_7).permute(0, 2, 3, 1).flatten(1))
        for block in self.bottleneck:
            h = block(h, embedding)
        h = self.expand(self.from_dense(h).unflatten(1, (*self.quarter, -1)).permute(0, 3, 1, 2))
        h = self.up_7(h.add_(skip_7), embedding)
        h = self.up_14(F.interpolate(self.to_14(h), scale_factor=2).add_(skip_14), embedding)
        return F.pixel_shuffle(self.head(F.silu(h)), 2)[:, :, :height, :width]


class CompactDenoiser(EDMDenoiser):
    @classmethod
    def of(cls, unet: CompactUNet) -> "CompactDenoiser":
        pixels = unet.spec.height * unet.spec.width
        return cls(unet, unet.spec, unet.config["sigma_data"], CACHED_PIXELS // pixels, KEPT_PIXELS // pixels)

    def learns_fast(self, name: str, parameter: nn.Parameter) -> bool:
        return name.startswith(DENSE_LAYERS)
