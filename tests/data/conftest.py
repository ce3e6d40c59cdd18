import numpy as np
import pytest
from PIL import Image

from tests.pictures import write_idx


@pytest.fixture
def marks():
    """Makes distinct light Ls on black, which show any turn or flip."""

    def make(count, height=16, width=16):
        images = np.zeros((count, height, width), np.uint8)
        top, left = height // 4, width // 4
        images[:, top:-top, left : left + width // 8] = 255
        images[:, -top - height // 8 : -top, left:-left] = 255
        images[:, top, -left - 1] = np.arange(count) % 256
        return images

    return make


@pytest.fixture
def save(tmp_path):
    """Saves arrays or Pillow images in a folder under tmp_path / "set", and returns the latter."""

    def write(folder, images, suffix=".png", **options):
        path = tmp_path / "set" / folder
        path.mkdir(parents=True, exist_ok=True)
        for index, image in enumerate(images, len(list(path.iterdir()))):
            image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
            image.save(path / f"{index:03}{suffix}", **options)
        return tmp_path / "set"

    return write


@pytest.fixture
def save_idx():
    return write_idx
