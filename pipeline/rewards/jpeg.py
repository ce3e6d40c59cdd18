"""Being small as a JPEG, which was DDPO's first task. It needs nothing of a model."""

import io

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from pipeline.readers.samples import Samples
from pipeline.rewards.reward import Reward

QUALITY = 95


def file_size(image: np.ndarray) -> int:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=QUALITY)
    return file.tell()


def bytes_above_blank(samples: Samples) -> Tensor:
    """A blank image's bytes are headers, which no picture can be rid of."""
    images = samples.images.numpy()
    return torch.tensor([float(file_size(image)) for image in images]) - file_size(np.zeros_like(images[0]))


JPEG = Reward(
    lambda samples: 1 - bytes_above_blank(samples) / samples.images[0].numel(),
    "As JPEGs its images took {before:.0f} bytes more than a blank one before, and {after:.0f} after.",
    bytes_above_blank,
)
