import io

import pytest
import torch
from PIL import Image

from pipeline import FinetuneConfig
from pipeline.data.spec import DIGITS
from pipeline.diffusion.classifiers import Classifiers
from pipeline.readers.samples import Samples
from pipeline.rewards.scoring import REWARDS, Scorer


def samples_of(images):
    return Samples(images, torch.zeros(len(images), dtype=torch.long), DIGITS, Classifiers())


def test_the_tiered_reward():
    samples = samples_of(torch.zeros(4, 28, 28))
    vars(samples)["probabilities"] = torch.tensor([[0.995, 0.005], [0.96, 0.04], [0.6, 0.4], [0.4, 0.6]])
    assert REWARDS["tiered"].score(samples).tolist() == pytest.approx([0.5, 0.4, 0.1, 0])


@pytest.mark.parametrize("shape", [(28, 28), (13, 21, 3)])
def test_the_jpeg_reward_falls_with_the_bytes_above_a_blank_images(shape):
    noise = torch.randint(256, shape, generator=torch.Generator().manual_seed(0), dtype=torch.uint8)
    images, sizes = torch.stack([0 * noise, noise // 16, noise]), []
    for image in images.numpy():
        Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=95)
        sizes.append(len(file.getvalue()))
    blank, faint, loud = REWARDS["jpeg"].score(samples_of(images))
    assert 1 == blank > faint > loud
    assert REWARDS["jpeg"].figure(samples_of(images)).tolist() == [size - sizes[0] for size in sizes]


def test_the_total_is_the_weighted_sum_and_needs_no_tesseract_unless_ocr_is_in_it(pipe, digits, without_tesseract):
    scorer = Scorer(FinetuneConfig(ocr=0, classifier=0.5, jpeg=2).fitted(pipe.info), pipe, lambda _, labels: labels)
    scores = scorer(digits[::30], labels := torch.arange(10))
    torch.testing.assert_close(scores.total, 0.5 * scores.parts["classifier"] + 2 * scores.parts["jpeg"] + labels)
