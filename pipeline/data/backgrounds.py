"""Telling marks on a plain background from photographs, by the pixels on an image's border."""

from typing import NamedTuple

import numpy as np

from pipeline.data.dataset import Ink
from pipeline.data.messages import counted

TOLERANCE = 0.15  # of an image's contrast: allows for JPEG noise and for paper that is unevenly lit
CLEARLY_PLAIN = 0.9  # the share of its border that settles the matter for one image
WHOLLY_PLAIN = 0.99  # and for one among photographs, where it could be sky
MOSTLY_PLAIN = 0.6  # for a set's median image; lower, as shoes and closely cut letters touch the edge
BATCH = 256


class Backgrounds(NamedTuple):
    colour: np.ndarray  # (N, channels): the median of the border
    plainness: np.ndarray  # (N,): the share of the border that is near that colour; 0 for a blank image
    polarity: np.ndarray  # (N,): 1 if the marks are lighter than it, -1 if darker


def measure(images: np.ndarray) -> Backgrounds:
    """`images` is (N, H, W) or (N, H, W, 3)."""
    pixels = images.reshape(*images.shape[:3], -1)
    border = np.concatenate([pixels[:, 0], pixels[:, -1], pixels[:, 1:-1, 0], pixels[:, 1:-1, -1]], axis=1)
    colour = np.median(border, axis=1)
    # Marks count only away from the edge, or a closely cut I would be a black page with white corners.
    top, left = (side // 8 for side in images.shape[1:3])
    inner = pixels[:, top : -top or None, left : -left or None]
    above, below = inner.max(axis=(1, 2)) - colour, colour - inner.min(axis=(1, 2))
    contrast = np.maximum(above, below).max(axis=1)
    near = np.abs(border - colour[:, None]).max(axis=2) < TOLERANCE * contrast[:, None]
    return Backgrounds(colour, near.mean(axis=1), np.sign((above - below).sum(axis=1)))


def joined(parts: list[Backgrounds]) -> Backgrounds:
    return Backgrounds(*map(np.concatenate, zip(*parts, strict=True)))


def are_plain(backgrounds: Backgrounds) -> bool:
    return bool(np.median(backgrounds.plainness) >= MOSTLY_PLAIN)


def settle_ink(images: np.ndarray, classes: tuple[str, ...], notes: list[str]) -> Ink | None:
    """The polarity of most images. Characters in the other one are inverted, in place."""
    backgrounds = joined([measure(images[start : start + BATCH]) for start in range(0, len(images), BATCH)])
    if not are_plain(backgrounds):
        return None
    usual = 1 if backgrounds.polarity.sum() >= 0 else -1
    ink: Ink = "light" if usual > 0 else "dark"
    # A letter is the same letter in negative, but a shoe is not the same shoe.
    if classes and all(len(name) == 1 for name in classes):
        others = np.flatnonzero((backgrounds.polarity == -usual) & (backgrounds.plainness >= CLEARLY_PLAIN))
        for index in others:
            images[index] = 255 - images[index]
        if len(others):
            notes.append(f"Inverted {counted(len(others), 'image')} to match the {ink} ink of the rest.")
    return ink
