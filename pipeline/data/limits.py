"""How much is read. docs/data.md states each of these."""

from pipeline.errors import InputError

MIN_SIZE = 8
MAX_SIZE = 64
DEFAULT_SIZE = 32
MAX_CLASSES = 100
MAX_IMAGES = 1_000_000  # EMNIST's largest split has 814,255
MAX_FILES = 1_000_000
MAX_DEPTH = 20
MAX_PIXELS = 80_000_000  # of one image; below the count at which Pillow starts to warn
MAX_SIDE = 65_535
MAX_BYTES = 2 * 2**30  # of a file's arrays once unpacked, and of the result
MAX_NAMES_BYTES = 2**20


def check_count(count: int, source: object) -> None:
    if count > MAX_IMAGES:
        raise InputError(f"{source} holds {count:,} images; the limit is {MAX_IMAGES:,}")


def check_pixels(width: int, height: int, source: object) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        limit = f"{MAX_PIXELS:,} pixels, and {MAX_SIDE:,} a side"
        raise InputError(f"{source} is {width}×{height}; the limit for one image is {limit}")


def check_bytes(count: int, source: object, advice: str = "use fewer images") -> None:
    if count > MAX_BYTES:
        raise InputError(f"{source} would take {count / 2**30:,.2f} GiB, over {MAX_BYTES / 2**30:g} GiB; {advice}")
