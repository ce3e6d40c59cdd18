"""What each format's reader hands over."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np


class Source(NamedTuple):
    """Labels come before pixels, so that a set with the wrong classes is refused without being decoded."""

    labels: np.ndarray  # a whole number for each image, the training images first; all 0 if there are no classes
    train_count: int
    names: Mapping[int, str] | None  # of the labels; None to name them by their numbers
    decode: Callable[[int | None], np.ndarray]  # from the size asked for to all the images, square
