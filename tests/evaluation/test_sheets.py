import numpy as np
import pytest

from pipeline.evaluation.frames import Frame
from pipeline.evaluation.sheets import GAP, MARK_WIDTH, SIDE, sheet


def captioned(name, text=None):
    """A sheet of two black images, of which only the first has a caption."""
    return np.asarray(sheet(Frame(np.zeros((2, 28, 28), np.uint8), [0, 1], [name, ""], [text, None], "classifier")))


@pytest.mark.parametrize(
    "name", ["a name that is far too long to fit " * 7, "Ёлка", "猫" * 30, "قطة", "🐈"], ids=range(5)
)
@pytest.mark.parametrize("read", [False, True])
def test_any_name_is_written_under_its_own_image(name, read):
    captions = captioned(name, name if read else None)[GAP + SIDE :]
    written = (captions != captions[0, 0]).any((0, 2))
    assert written[GAP + (MARK_WIDTH if read else 0) :].any()
    assert not written[2 * GAP + SIDE :].any()


@pytest.mark.parametrize("names", ["ЖЯ", "猫犬", "éè"])
def test_names_in_other_scripts_are_not_all_the_same_box(names):
    assert not np.array_equal(*map(captioned, names))


def test_colour_images_with_no_class_are_shown_whole_and_with_no_caption():
    images = np.random.default_rng(0).integers(0, 256, (1, 12, 7, 3), np.uint8)
    shown = np.asarray(sheet(Frame(images, [0], [""], [None], None)))[GAP:-GAP, GAP:-GAP]
    assert np.array_equal(shown, images[0].repeat(7, 0).repeat(7, 1))
