"""Images that come as arrays, from IDX or `.npz` files."""

import math
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

from pipeline.data import limits
from pipeline.data.pixels import BYTES, Scale, extremes, find_scale, gather, to_bytes
from pipeline.data.squares import Shapes, choose_size, square_all
from pipeline.errors import InputError

MAX_CHANNELS = 4
BATCH = 256


def decode_arrays(parts: list[np.ndarray], asked: int | None, path: Path, notes: list[str]) -> np.ndarray:
    """`parts` holds the training images, then the test images if there are any."""
    parts = [channels_last(part, path) for part in parts if len(part)]
    shapes: Shapes = Counter()
    for part in parts:
        limits.check_pixels(part.shape[2], part.shape[1], f"Each image in {path}")
        shapes[part.shape[2], part.shape[1]] += len(part)
    size = choose_size(shapes, asked, notes)
    scale = shared_scale(parts, path, notes)

    if all(part.shape[1:] in ((size, size), (size, size, 3)) for part in parts):
        batches = (to_bytes(part[i : i + BATCH], scale) for part in parts for i in range(0, len(part), BATCH))
        return gather(batches, shapes.total(), size)

    def load(index: int) -> Image.Image:
        pixels = parts[0][index] if index < len(parts[0]) else parts[1][index - len(parts[0])]
        return Image.fromarray(to_bytes(pixels, scale))

    return square_all(load, shapes, size, notes)


def shared_scale(parts: list[np.ndarray], path: Path, notes: list[str]) -> Scale:
    ranges = [extremes(part, path) for part in parts]
    highs = [high for _, high in ranges]
    if min(highs) <= 1 and max(highs) > 127:
        raise InputError(f"In {path}, one split's pixels reach {min(highs):g} and the other's {max(highs):g}")
    as_is = max(highs) > 1 and all(part.dtype == np.uint8 for part in parts)
    return BYTES if as_is else find_scale(ranges, path, notes)


def channels_last(images: np.ndarray, path: Path) -> np.ndarray:
    """A view that is (N, H, W), or (N, H, W, C) for 2 to 4 channels."""
    shape = images.shape
    if images.ndim == 2 and (side := math.isqrt(shape[1])) ** 2 == shape[1]:
        images = images.reshape(len(images), side, side)
    if images.ndim == 4 and shape[1] <= MAX_CHANNELS < shape[3]:
        images = np.moveaxis(images, 1, 3)
    if images.ndim == 4 and images.shape[3] == 1:
        images = images[..., 0]
    # A side as short as a channel count would leave it open which axis is which.
    sides, channels = images.shape[1:3], math.prod(images.shape[3:])
    if images.ndim not in (3, 4) or min(sides) <= MAX_CHANNELS or not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"{path} holds an array of shape {shape}; images are N×H×W, N×H×W×C or N×C×H×W")
    return images
