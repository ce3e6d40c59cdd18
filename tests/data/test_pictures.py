import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from pipeline.data.reading import read_dataset
from pipeline.errors import InputError


def everything(data):
    return np.concatenate([data.train.images, data.test.images]).astype(int)


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        ("1", ".png"),
        ("P", ".PNG"),
        ("P", ".gif"),
        ("RGB", ".JPG"),
        ("RGB", ".webp"),
        ("RGB", ".bmp"),
        ("RGBA", ".png"),
        ("CMYK", ".jpeg"),
        ("F", ".tif"),
    ],
)
def test_kinds_of_file_give_the_same_grey_picture(save, marks, mode, suffix):
    picture = 255 - marks(1)[0]
    save("", [picture] * 4)
    data = read_dataset(save("", [Image.fromarray(picture).convert(mode)], suffix))
    assert data.train.images.shape[1:] == (16, 16)
    assert np.abs(everything(data) - picture).mean(axis=(1, 2)).max() < 5
    assert data.ink == "dark"


@pytest.mark.parametrize("white", [255, 4095, 65535])
def test_sixteen_bits_share_one_scale(save, marks, white):
    bright = marks(1)[0] // 255 * np.uint16(white)
    data = read_dataset(save("", [bright] * 4 + [bright // 5]))
    assert sorted(everything(data).max(axis=(1, 2))) == [51, 255, 255, 255, 255]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_exif_rotation_agrees_with_pillow(save, marks, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    root = save("", [marks(1)[0]] * 5, suffix, exif=exif)
    with Image.open(root / f"000{suffix}") as image:
        assert (everything(read_dataset(root)) == np.asarray(ImageOps.exif_transpose(image))).all()


@pytest.mark.parametrize(("shade", "ink"), [(0, "dark"), (255, "light")])
@pytest.mark.parametrize("channels", [1, 3])
def test_transparency_leaves_the_picture_visible(save, marks, shade, ink, channels):
    alpha = marks(1)[0]
    data = read_dataset(save("", [np.dstack([np.full_like(alpha, shade)] * channels + [alpha])] * 5))
    assert data.ink == ink
    assert (everything(data) == (alpha if shade else 255 - alpha)).all()


def test_one_colour_image_makes_a_colour_set(save, marks):
    grey = marks(1)[0]
    red = np.dstack([grey, 0 * grey, 0 * grey])
    images = everything(read_dataset(save("", [grey] * 3 + [red] + [grey] * 2)))
    assert sum((image == red).all() for image in images) == 1
    assert sum((image == grey[..., None]).all() for image in images) == 5


@pytest.mark.parametrize(("other", "inverted"), [("B", True), ("boot", False)])
def test_only_characters_are_inverted_to_match(save, marks, other, inverted):
    save("A", 255 - marks(5))
    data = read_dataset(save(other, [*(255 - marks(3)), *marks(2)]))
    assert data.ink == "dark"
    assert (everything(data)[:, 0, 0] == 0).sum() == (0 if inverted else 2)
    assert ("Inverted 2 images" in data.summary()) == inverted


@pytest.mark.parametrize(
    ("sides", "asked", "size"),
    [
        ([64] * 5, None, 64),
        ([200] * 5, None, 32),
        ([6] * 5, None, 32),
        ([28, 28, 28, 56, 90], None, 28),
        ([20, 24, 28, 40, 48], None, 32),
        ([28] * 5, 8, 8),
    ],
)
def test_size(save, sides, asked, size):
    data = read_dataset(save("", [noise(side, side) for side in sides]), asked)
    assert data.train.images.shape[1:] == (size, size)
    assert ("Resized" in data.summary()) == (set(sides) != {size})


def test_oblong_marks_are_padded_with_their_background(save, marks):
    picture = np.maximum(marks(1, 32, 16)[0], 40)
    expected = np.pad(picture, ((0, 0), (8, 8)), constant_values=40)
    assert (everything(read_dataset(save("", [picture] * 5))) == expected).all()


def test_a_closely_cut_bar_is_padded_with_the_background_of_the_rest(save, marks):
    bar = np.zeros((32, 8), np.uint8)
    bar[0, 0] = 255
    images = everything(read_dataset(save("", [bar, *(255 - marks(4, 32, 32))])))
    assert sum((image == np.pad(bar, ((0, 0), (12, 12)), constant_values=255)).all() for image in images) == 1


def test_photographs_are_cropped_to_the_centre(save):
    photograph = noise(16, 32, 3)
    data = read_dataset(save("", [photograph] * 5), 16)
    assert data.ink is None
    assert (everything(data) == photograph[:, 8:24]).all()


def test_large_files_keep_their_labels_across_threads(save):
    for shade in (50, 200):
        root = save(f"shade {shade}", [np.full((300, 400), shade, np.uint8)] * 6, ".jpg")
    for images, labels in (read_dataset(root).train, read_dataset(root).test):
        assert (images == np.array([50, 200])[labels, None, None]).all()


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp"])
@pytest.mark.parametrize("kept", [0, 0.7])
def test_a_damaged_file_is_named(save, suffix, kept):
    root = save("", noise(5, 130, 130), suffix)
    path = root / f"003{suffix}"
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=f"003{suffix} is .*damaged"):
        read_dataset(root)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(9_000, 9_000), (10_000, 10_000), (60_000, 60_000), (70_000, 1)])
def test_a_huge_picture_is_refused_by_its_header(save, marks, shape):
    root = save("", marks(5))
    png = (root / "002.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", *shape) + png[24:29]
    (root / "002.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    with pytest.raises(InputError, match=r"002\.png .* limit for one image"):
        read_dataset(root)
