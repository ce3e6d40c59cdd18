import zipfile

import numpy as np
import pytest

from pipeline.data.reading import read_dataset
from pipeline.errors import InputError

LABELS = np.arange(10) % 2
IMAGES = np.random.default_rng(0).integers(0, 256, (10, 8, 8, 3), np.uint8)
GREY = IMAGES[..., 0]


@pytest.fixture
def read(tmp_path):
    def run(size=None, **arrays):
        np.savez_compressed(tmp_path / "set.npz", **arrays)
        return read_dataset(tmp_path / "set.npz", size)

    return run


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (IMAGES, IMAGES),
        (np.asfortranarray(IMAGES), IMAGES),
        (IMAGES.transpose(0, 3, 1, 2), IMAGES),
        (np.concatenate([IMAGES, np.full((10, 8, 8, 1), 255, np.uint8)], axis=3), IMAGES),
        (IMAGES / 255, IMAGES),
        (IMAGES / 127.5 - 1, IMAGES),
        (IMAGES.astype(np.float16), IMAGES),
        (IMAGES.astype(np.int64), IMAGES),
        (IMAGES.astype(">u2") * 257, IMAGES),
        ((IMAGES - 33.0) / 78, IMAGES),
        (GREY[:, None], GREY),
        (GREY[..., None], GREY),
        (GREY.reshape(10, 64), GREY),
        (np.stack([GREY] * 3, axis=3), GREY),
        (GREY > 127, (GREY > 127) * 255),
        (GREY // 128, (GREY > 127) * 255),
    ],
)
def test_forms_of_images(read, saved, expected):
    data = read(x_train=saved, y_train=LABELS, x_test=saved[::-1], y_test=LABELS)
    assert np.array_equal(data.train.images, expected)
    assert np.array_equal(data.test.images, expected[::-1])


@pytest.mark.parametrize(
    ("labels", "extra", "classes"),
    [
        (LABELS[:, None], {}, ("0", "1")),
        (LABELS * 8.0 + 2, {}, ("2", "10")),
        (LABELS.astype(bool), {}, ("0", "1")),
        (np.eye(2)[LABELS], {}, ("0", "1")),
        (np.array(["size 2", "size 10"])[LABELS], {}, ("size 2", "size 10")),
        (np.array([b"a", "é".encode()])[LABELS], {}, ("a", "é")),
        (LABELS * 2, {"classes": ["shirt", "unused", "bag"]}, ("shirt", "bag")),
    ],
)
def test_forms_of_labels(read, labels, extra, classes):
    data = read(x_train=GREY, y_train=labels, x_test=GREY, y_test=labels, **extra)
    assert data.classes == classes
    assert np.array_equal(data.train.labels, LABELS)


@pytest.mark.parametrize("extra", [{}, {"labels": 0 * LABELS}, {"labels": 0 * LABELS, "classes": []}])
def test_unconditional_samples(read, extra):
    data = read(images=IMAGES, **extra)
    assert data.classes == ()
    assert (data.train.labels.tolist(), data.test.labels.tolist()) == ([0] * 6, [0] * 4)


def test_arrays_are_resized(read):
    shades = np.arange(20, dtype=np.uint8)[:, None, None] * np.ones((100, 80), np.uint8)
    data = read(12, x_train=shades[:10], x_test=shades[10:])
    assert np.array_equal(data.test.images, shades[10:, :12, :12])


def test_a_folder_may_hold_one_npz(read, tmp_path):
    assert read(images=IMAGES).checksum == read_dataset(tmp_path).checksum
    np.savez(tmp_path / "other.npz", images=GREY)
    with pytest.raises(InputError, match=r"give the path of one: other\.npz, set\.npz"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"arr_0": GREY}, "no array named images or x_train; it has arr_0"),
        ({"images": GREY, "labels": LABELS.astype(object)}, "never unpickled"),
        ({"images": GREY, "labels": LABELS[:9]}, "10 images but 9 labels"),
        ({"images": GREY, "labels": LABELS / 2}, "whole numbers or strings"),
        ({"images": GREY, "labels": np.ones((10, 3))}, "one for each image"),
        ({"images": GREY, "labels": LABELS, "classes": ["a"]}, "none for label 1"),
        ({"x_train": GREY / 255, "x_test": GREY}, "reach 1 and the other's 255"),
        ({"images": GREY * np.nan}, "NaN"),
        ({"images": GREY.astype(str)}, "real numbers"),
        ({"images": IMAGES[0]}, r"shape \(8, 8, 3\)"),
        ({"images": np.zeros((10, 8, 8, 8))}, r"shape \(10, 8, 8, 8\)"),
        ({"images": GREY[:0], "labels": LABELS[:0]}, "no training images"),
        ({"images": 3}, "not a list"),
    ],
)
def test_bad_arrays(read, arrays, cause):
    with pytest.raises(InputError, match=cause):
        read(**arrays)


@pytest.mark.parametrize(("side", "cause"), [(30_000, "over 2 GiB"), (8, r"set\.npz is cut or damaged")])
def test_a_header_without_its_data(tmp_path, side, cause):
    with zipfile.ZipFile(tmp_path / "set.npz", "w") as archive, archive.open("images.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "|u1", "fortran_order": False, "shape": (9, side, side)})
    with pytest.raises(InputError, match=cause):
        read_dataset(tmp_path / "set.npz")
