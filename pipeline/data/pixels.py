"""Pixel values: other depths to bytes, transparency to a background, and grey or colour."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from pipeline.data import limits
from pipeline.errors import InputError

Scale = tuple[float, float]  # the values of black and white
BYTES: Scale = (0, 255)
USUAL_SCALES: list[Scale] = [(0, 1), (-1, 1), BYTES, (0, 4095), (0, 65535)]
GREY_NOISE = 6  # lossy formats leave a grey pixel's channels up to this far apart
PALE = 170  # anything lighter hardly shows on white


def extremes(values: np.ndarray, source: object) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise InputError(f"{source} has pixels that are NaN or infinite")
    return low, high


def find_scale(ranges: list[tuple[float, float]], source: object, notes: list[str]) -> Scale:
    """The usual scale of which a set's values fill a fair part, or else their own range."""
    low, high = float(np.min(ranges, initial=0)), float(np.max(ranges))
    scale = (low, max(high, low + 1e-6))
    for black, white in USUAL_SCALES:
        span = white - black
        overshoot = span / 20  # as resizing floats leaves
        if black - overshoot <= low and high <= white + overshoot and high - low > span / 4:
            scale = (black, white)
            break
    if scale != BYTES:
        notes.append(f"Took {scale[0]:g} as black and {scale[1]:g} as white in {source}.")
    return scale


def to_bytes(values: np.ndarray, scale: Scale) -> np.ndarray:
    if values.dtype == np.uint8 and scale == BYTES:
        return values
    black, white = scale
    scaled = values.astype(np.float32)
    scaled -= black
    scaled *= 255 / (white - black)
    return scaled.round(out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def flatten(image: Image.Image) -> Image.Image:
    """On white, so that a set has one background, unless the picture is too pale to show there."""
    if image.mode not in ("LA", "RGBA"):
        return image
    alpha = image.getchannel("A")
    opacity = np.asarray(alpha)
    solid = np.asarray(image.convert("L"))[opacity > 0.75 * opacity.max()]  # not fringes or shadows
    pale = len(solid) and (solid > PALE).mean() > 0.95
    canvas = Image.new(image.mode.removesuffix("A"), image.size, "black" if pale else "white")
    canvas.paste(image.convert(canvas.mode), mask=alpha)
    return canvas


def is_grey(batch: np.ndarray) -> bool:
    red, green, blue = np.moveaxis(batch, -1, 0)
    spread = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return bool(spread.max() <= GREY_NOISE)


def gather(batches: Iterable[np.ndarray], count: int, size: int) -> np.ndarray:
    """One array, which is grey until colour turns up: grey pictures saved as RGB take no extra memory."""

    def allocate(channels: int) -> np.ndarray:
        what = f"{count:,} images of {size}×{size}"
        limits.check_bytes(count * size * size * channels, what, "use fewer, or a smaller --size")
        return np.empty((count, size, size, channels), np.uint8)

    images, done = allocate(1), 0
    for batch in batches:
        batch = batch.reshape(len(batch), size, size, -1)
        if batch.shape[-1] > images.shape[-1]:
            if is_grey(batch):
                batch = batch[..., 1:2]
            else:
                grey, images = images, allocate(3)
                images[:done] = grey[:done]
                del grey
        images[done : done + len(batch)] = batch
        done += len(batch)
    return images[..., 0] if images.shape[-1] == 1 else images
