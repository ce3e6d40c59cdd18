"""Image files, decoded by Pillow."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from pipeline.data import limits
from pipeline.data.messages import counted, naming_damage
from pipeline.data.pixels import Scale, extremes, find_scale, to_bytes
from pipeline.data.squares import Shapes, choose_size, square_all
from pipeline.errors import InputError

# Named, because some of Pillow's other formats run a program to decode a file.
FORMATS = {
    "PNG": (".png",),
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "PPM": (".pbm", ".pgm", ".ppm", ".pnm"),
    "WEBP": (".webp",),
    "TIFF": (".tif", ".tiff"),
    "AVIF": (".avif",),
}
SUFFIXES = tuple(suffix for suffixes in FORMATS.values() for suffix in suffixes)
DEEP_KINDS = {"I": "16- or 32-bit file", "F": "floating-point file"}  # by the first letter of Pillow's mode
# ImageOps.exif_transpose also writes the other tags back, and fails where a camera has got one wrong.
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
REDUCING_GAP = 3  # cheap shrinking stops at this many times the final size, where it does not yet show


def decode_files(paths: list[str], asked: int | None, notes: list[str]) -> np.ndarray:
    shapes, deep = read_headers(paths)
    size = choose_size(shapes, asked, notes)
    scales = {kind: shared_scale(files, DEEP_KINDS[kind], notes) for kind, files in deep.items()}
    return square_all(lambda index: load(paths[index], REDUCING_GAP * size, scales), shapes, size, notes)


@contextmanager
def opened(path: str) -> Iterator[Image.Image]:
    with naming_damage(path):
        try:
            with Image.open(path, formats=tuple(FORMATS)) as image:
                limits.check_pixels(*image.size, path)
                yield image
        except UnidentifiedImageError as error:
            raise InputError(f"{path} is damaged, or is not an image") from error
        except Image.DecompressionBombError as error:
            raise InputError(f"{path} is too large; the limit for one image is {limits.MAX_PIXELS:,} pixels") from error


def read_headers(paths: list[str]) -> tuple[Shapes, dict[str, list[str]]]:
    """The files' shapes, and those with more than 8 bits by kind."""
    shapes: Shapes = Counter()
    deep: dict[str, list[str]] = {}
    # A file that Pillow warns of is refused here, and one line about it is enough.
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        for path in paths:
            with opened(path) as image:
                shapes[image.size] += 1
                if image.mode[0] in DEEP_KINDS:
                    deep.setdefault(image.mode[0], []).append(path)
    return shapes, deep


def shared_scale(paths: list[str], noun: str, notes: list[str]) -> Scale:
    """Instruments often fill only 12 of a file's 16 bits. One scale for all keeps a dim picture dim."""
    ranges = []
    for path in paths:
        with opened(path) as image:
            ranges.append(extremes(np.asarray(image), path))
    return find_scale(ranges, counted(len(paths), noun), notes)


def load(path: str, side: int, scales: dict[str, Scale]) -> Image.Image:
    """Upright, in L, LA, RGB or RGBA, and shrunk cheaply until its shorter side is not far above `side`."""
    with opened(path) as image:
        image.draft(None, (side, side))
        image.load()
        turn = UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
        if image.mode[0] in scales:
            image = Image.fromarray(to_bytes(np.asarray(image), scales[image.mode[0]]))
        mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + ("A" if image.has_transparency_data else "")
        if image.mode != mode:
            image = image.convert(mode)
        image = image.reduce(max(1, min(image.size) // side))
        return image if turn is None else image.transpose(turn)
