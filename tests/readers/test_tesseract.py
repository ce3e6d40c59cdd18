import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytesseract
import pytest
import torch
from PIL import Image

from pipeline.errors import InputError, OcrError
from pipeline.readers import tesseract


def test_labels_equal_one_pytesseract_call_each(digits, monkeypatch):
    odd = np.stack([np.zeros((28, 28)), np.full((28, 28), 255), np.random.default_rng(0).integers(0, 256, (28, 28))])
    images = np.concatenate([digits[:150:4], odd.astype(np.uint8), digits[150::4]])
    labels = tesseract.read_digits(images)

    def reference(image):
        page = Image.fromarray(np.where(image > 128, 0, 255).astype(np.uint8))
        return pytesseract.image_to_string(page, config="--psm 10 -c tessedit_char_whitelist=0123456789").strip()

    monkeypatch.setenv("OMP_THREAD_LIMIT", "1")
    with ThreadPoolExecutor(2) as pool:
        assert labels == list(pool.map(reference, images))
    assert "" in labels
    assert len(set(labels)) > 5


def test_labels_do_not_depend_on_order_or_thread(digits):
    labels = tesseract.read_digits(digits)
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(tesseract.read_digits, digits.flip(0).split(7))
    assert [label for part in parts for label in part] == labels[::-1]
    assert "OMP_THREAD_LIMIT" not in os.environ


def test_details_agree_with_the_label(digits):
    row, label = next((i, label) for i, label in enumerate(tesseract.read_digits(digits[90:120]), 90) if label)
    text, confidence = tesseract.details(digits[row].numpy())
    assert text == label
    assert 0 <= confidence <= 100


def test_only_the_exact_digit_is_a_hit():
    assert tesseract.hits(["7", "171", "", "77"], torch.full((4,), 7)).tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("script", "cause"),
    [("echo no language data >&2", "stopped unexpectedly. no language data"), ("exec sleep 60", "no answer")],
)
def test_a_failed_or_hung_engine_is_an_error_and_is_replaced(digits, tmp_path, monkeypatch, script, cause):
    broken, reader = tmp_path / "tesseract", tesseract.Reader(1)
    broken.write_text(f"#!/bin/sh\n{script}\n")
    broken.chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setattr(pytesseract.pytesseract, "tesseract_cmd", str(broken))
        patch.setattr(tesseract, "TIMEOUT", 0.5)
        with pytest.raises(OcrError, match=cause):
            reader.read(digits[:3])
    assert reader.read(digits[90:100]) == tesseract.read_digits(digits[90:100])


def test_without_tesseract_it_says_how_to_install_it(digits, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert tesseract.read_if_installed(digits[:2]) == [None, None]
    with pytest.raises(OcrError, match="apt-get install tesseract-ocr"):
        tesseract.Reader(1).read(digits[:2])


def test_floats_are_refused(digits):
    with pytest.raises(InputError, match="uint8"):
        tesseract.read_digits(digits / 255)
