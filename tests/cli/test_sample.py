import numpy as np
import pytest
import torch
from PIL import Image

from tests.support import legible

pytestmark = pytest.mark.usefixtures("elsewhere")


def test_sample_writes_the_images_of_the_python_call(pipe):
    legible(
        "sample --digits 3 5 --count 2 --seed 4 --guidance 3 "
        "--method projected --sampler heun --steps 5 --out 'é t/x.npz'"
    )
    options = {"guidance_method": "projected", "sampler": "heun"}
    expected = pipe([3, 3, 5, 5], 3, 5, torch.Generator().manual_seed(4), **options).images
    with np.load("é t/x.npz") as saved:
        assert saved["labels"].tolist() == [3, 3, 5, 5]
        assert saved["images"].dtype == np.uint8
        assert np.array_equal(saved["images"], np.stack(expected))


def test_sample_writes_a_sheet_with_marks():
    legible("sample --checkpoint tuned --out x.png")
    with Image.open("x.png") as sheet:
        assert (0x4A, 0xDE, 0x80) in {colour for _, colour in sheet.getcolors(10_000)}
