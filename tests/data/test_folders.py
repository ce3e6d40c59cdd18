import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pipeline.data import holdout, limits
from pipeline.data.reading import read_dataset
from pipeline.errors import InputError


@pytest.fixture
def lay_out(save, marks):
    def make(counts):
        images = iter(marks(sum(counts.values())))
        return [save(folder, [next(images) for _ in range(count)]) for folder, count in counts.items()][-1]

    return make


def counts(data):
    return [np.bincount(split.labels).tolist() for split in (data.train, data.test)]


def test_folders_are_classes_in_natural_order(lay_out):
    data = read_dataset(lay_out({"10": 5, "2": 6, "Zebra": 7, "e\u0301te\u0301": 8, "ankle boot": 9, "猫": 10}))
    assert data.classes == ("2", "10", "ankle boot", "Zebra", "été", "猫")
    assert counts(data) == [[2, 1, 5, 3, 4, 6], [4] * 6]
    for images, labels in (data.train, data.test):
        assert (images.dtype, labels.dtype, images.shape[1:]) == (np.uint8, np.int64, (16, 16))
        assert images.flags.writeable
        assert images.flags.c_contiguous
    assert data.summary().splitlines() == [
        "Found 21 training and 24 test images: 16×16, grey, light on a plain, darker background.",
        "6 classes, with 1 to 6 training images each: 2, 10, ankle boot, Zebra, été, 猫.",
        "Held out 24 images as a test set.",
    ]


@pytest.mark.parametrize(
    ("layout", "classes", "expected"),
    [
        ({"": 6}, "", [[2], [4]]),
        ({"unzipped/cats": 6}, "", [[2], [4]]),
        ({"train": 3, "test": 5}, "", [[3], [5]]),
        ({"train/images": 3, "val/images": 5}, "", [[3], [5]]),
        ({"x/Train/a": 2, "x/Train/b": 3, "x/VALID/a": 4, "x/VALID/b": 5}, "ab", [[2, 3], [4, 5]]),
        ({"train/train/a": 2, "train/train/b": 3, "test_set/a": 4, "test_set/b": 5}, "ab", [[2, 3], [4, 5]]),
        ({"train/a": 2, "train/b": 3, "testing/a": 4, "testing/b": 5, "val/a": 1}, "ab", [[2, 3], [4, 5]]),
        ({"train/a": 2, "train/b": 3, "test/unknown": 1, "val/a": 4, "val/b": 5}, "ab", [[2, 3], [4, 5]]),
        ({"train/a": 5, "train/b": 6, "test": 9}, "ab", [[1, 2], [4, 4]]),
        ({"train/a": 5, "train/b": 6, "test/a": 5, "test/c": 2}, "ab", [[5, 2], [5, 4]]),
        ({"a/monday": 3, "a/tuesday": 3, "b": 5, "": 1}, "ab", [[2, 1], [4, 4]]),
        ({"car": 5, "train": 6}, ("car", "train"), [[1, 2], [4, 4]]),
    ],
)
def test_layouts(lay_out, layout, classes, expected):
    data = read_dataset(lay_out(layout))
    assert data.classes == tuple(classes)
    assert counts(data) == expected


def test_a_mended_test_set_is_noted(lay_out):
    assert read_dataset(lay_out({"train/a": 5, "train/b": 6, "test/a": 5, "test/c": 2, "val/a": 1})).notes == (
        "Read train, test, and left out val.",
        "Left out 2 test images of classes not trained on: c.",
        "Moved 4 images from training to the test set, which had fewer than 4 of b.",
    )


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        ({"a": 5, "b": 4}, "Class b has only 4 images, and needs 5"),
        ({"": 3}, "The data set has only 3 images"),
        ({"": 9, "rejected": 2}, "has 9 images .* and also folders of images"),
        ({"test": 5, "val": 5}, "no train folder"),
        ({"train": 5, "training": 5}, "several training folders"),
        ({"a\nb": 5, "c": 5}, "cannot be shown"),
        ({"a": 0}, "holds no images"),
        ({str(name): 1 for name in range(101)}, "101 classes; the limit is 100"),
    ],
)
def test_refused_layouts(lay_out, layout, cause):
    with pytest.raises(InputError, match=cause) as error:
        read_dataset(lay_out(layout))
    assert "\n" not in str(error.value)


def test_clutter_and_moving_change_nothing(lay_out, tmp_path):
    root = lay_out({"a": 6, "b": 6})
    clean = read_dataset(root)
    moved = shutil.move(root, tmp_path / "elsewhere" / "x")
    for name in ("../__MACOSX/x/1.png", "a/._1.png", ".DS_Store", "b/Thumbs.db", ".cache/1.png", "docs/notes.txt"):
        (moved / name).parent.mkdir(parents=True, exist_ok=True)
        (moved / name).write_text("not an image")
    (moved / "a" / "loop").symlink_to(moved)
    data = read_dataset(moved.parent)
    assert data.checksum == clean.checksum
    assert re.match(r"Skipped 1 file of other types: .*notes.txt", data.notes[0])
    (moved / "b").rename(moved / "c")
    assert read_dataset(moved).checksum != clean.checksum


def test_a_tenth_of_each_class_is_held_out_up_to_a_cap(lay_out, monkeypatch):
    root = lay_out({"a": 100, "b": 50, "c": 10})
    data = read_dataset(root)
    assert counts(data)[1] == [10, 5, 4]
    assert len({image.tobytes() for image in (*data.train.images, *data.test.images)}) == 160
    monkeypatch.setattr(holdout, "MAX_HELD_OUT", 8)
    assert counts(read_dataset(root))[1] == [5, 4, 4]


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("MAX_FILES", 5, "limit of 5 files"),
        ("MAX_IMAGES", 5, "6 images; the limit is 5"),
        ("MAX_DEPTH", 1, "more than 1 deep"),
        ("MAX_BYTES", 1000, "smaller --size"),
    ],
)
def test_limits(lay_out, monkeypatch, limit, value, cause):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=cause):
        read_dataset(lay_out({"x/y": 6}))


def test_wrong_arguments(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_dataset(tmp_path / "missing")
    (tmp_path / "set.zip").touch()
    with pytest.raises(InputError, match="unpack it"):
        read_dataset(tmp_path / "set.zip")
    with pytest.raises(InputError, match="from 8 to 64 pixels, not 65"):
        read_dataset(tmp_path, 65)


def test_reading_does_not_import_torch():
    code = "import sys, pipeline.data.reading, pipeline.data.mnist; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
