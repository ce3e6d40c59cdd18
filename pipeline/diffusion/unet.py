"""F, the raw network inside the denoiser."""

import torch
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.diffusion.layers import NoiseEmbedding, ResidualBlock
from pipeline.options import NULL_LABEL

DENSE_LAYERS = ("to_dense", "bottleneck", "from_dense")


class DigitUNet(ModelMixin, ConfigMixin):
    """A class-conditional U-Net for 28×28 images: 14×14, 7×7, then a dense bottleneck.

    MNIST is centred, so dense layers can hold a digit's whole shape. They have most of
    the parameters and do almost none of the arithmetic.
    """

    @register_to_config
    def __init__(
        self, channels: int = 32, dense_width: int = 256, dense_blocks: int = 3, embedding_width: int = 64
    ) -> None:
        super().__init__()
        wide, thin = 2 * channels, channels // 2
        self.embed_noise = NoiseEmbedding(embedding_width)
        self.embed_label = nn.Embedding(NULL_LABEL + 1, embedding_width)
        self.embed = nn.Sequential(nn.SiLU(), nn.Linear(embedding_width, embedding_width), nn.SiLU())

        self.stem = nn.Conv2d(1, channels, 4, stride=2, padding=1)
        self.down_14 = ResidualBlock(channels, embedding_width)
        self.to_7 = nn.Conv2d(channels, wide, 2, stride=2)
        self.squeeze = nn.Conv2d(wide, thin, 1)
        self.to_dense = nn.Linear(7 * 7 * thin, dense_width)
        self.bottleneck = nn.ModuleList(
            ResidualBlock(dense_width, embedding_width, dense=True) for _ in range(dense_blocks)
        )
        self.from_dense = nn.Linear(dense_width, 7 * 7 * thin)
        self.expand = nn.Conv2d(thin, wide, 1)
        self.up_7 = ResidualBlock(wide, embedding_width)
        self.to_14 = nn.Conv2d(wide, channels, 1)
        self.up_14 = ResidualBlock(channels, embedding_width)
        self.head = nn.Conv2d(channels, 4, 3, padding=1)
        nn.init.zeros_(self.head.weight)

    def forward(self, sample: Tensor, timestep: Tensor, class_labels: Tensor) -> Tensor:
        """F(c_in·x, c_noise, c), shaped like `sample` (N, 1, 28, 28). `timestep` is one c_noise or N."""
        c_noise = torch.as_tensor(timestep, device=sample.device).reshape(-1)
        embedding = self.embed(self.embed_noise(c_noise) + self.embed_label(class_labels))

        # Convolutions are fastest channels-last, and every later one inherits this layout.
        sample = sample.to(self.stem.weight.dtype, memory_format=torch.channels_last)
        skip_14 = self.down_14(self.stem(sample), embedding)
        skip_7 = self.to_7(skip_14)
        h = self.to_dense(self.squeeze(skip_7).permute(0, 2, 3, 1).flatten(1))
        for block in self.bottleneck:
            h = block(h, embedding)
        h = self.expand(self.from_dense(h).unflatten(1, (7, 7, -1)).permute(0, 3, 1, 2))
        h = self.up_7(h.add_(skip_7), embedding)
        h = self.up_14(F.interpolate(self.to_14(h), scale_factor=2).add_(skip_14), embedding)
        return F.pixel_shuffle(self.head(F.silu(h)), 2)
