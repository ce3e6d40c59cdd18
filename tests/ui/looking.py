"""What is on the screen."""

import numpy as np
from playwright.sync_api import expect

from pipeline import DigitPipeline, SampleSettings, read_digits
from tests.support import wait_until

READ_GALLERY = """name => [...document.querySelectorAll(`[data-gallery="${name}"] .sample`)].map(cell => [
    [...cell.firstChild.getContext("2d").getImageData(0, 0, 28, 28).data.filter((_, i) => i % 4 == 0)].join(),
    cell.lastChild.textContent,
])"""


def gallery(page, name):
    """Its images, after checking that each label is what Tesseract reads in the image above it."""
    cells = page.evaluate(READ_GALLERY, name)
    images = np.array([pixels.split(",") for pixels, _ in cells], np.uint8).reshape(-1, 28, 28)
    assert [label for _, label in cells] == [text or "unread" for text in read_digits(images)]
    return images


def alike(a, b):
    return a.shape == b.shape and np.abs(a.astype(int) - b).max() <= 3


def expect_gallery(page, name, checkpoint, **settings):
    expected = DigitPipeline.from_pretrained(checkpoint).sample(SampleSettings(**settings).for_gallery()).numpy()
    wait_until(lambda: alike(gallery(page, name), expected))


def expect_view(page, **settings):
    expect_gallery(page, "before", "base", **settings)
    expect_gallery(page, "after", "tuned", **settings)


def expect_status(page, status):
    expect(page.locator(f"[data-status={status}]:visible")).to_be_visible()


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
