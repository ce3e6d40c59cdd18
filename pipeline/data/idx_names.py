"""Names for the labels in IDX files, which hold only numbers."""

import codecs
import hashlib
from pathlib import Path

import numpy as np

from pipeline.data import limits
from pipeline.errors import InputError

# Of the training labels and of the test labels, without their headers. The files are named as MNIST's are.
FASHION_MD5 = ("8dea97a4e78c1bd1b5a6e8efbb870b6e", "3236f6424fc25388b2834cb19942cf7e")
FASHION = ("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot")


def find_names(folder: Path, prefix: str, labels: np.ndarray, notes: list[str]) -> dict[int, str] | None:
    if (path := folder / "classes.txt").is_file():
        notes.append(f"Named the classes from {path.name}.")
        return read_list(path, labels)
    if (path := folder / f"{prefix}mapping.txt").is_file():
        notes.append(f"Named the classes from {path.name}.")
        return read_mapping(path)
    if hashlib.md5(labels.data).hexdigest() in FASHION_MD5:
        notes.append("Recognised Fashion-MNIST by its labels, and gave the classes their published names.")
        return dict(enumerate(FASHION))
    if prefix.lower().startswith("emnist") and labels.max(initial=0) > 9:
        notes.append(f"The classes are numbered, as {path.name} does not lie beside the images.")
    return None


def read_lines(path: Path) -> list[str]:
    if path.stat().st_size > limits.MAX_NAMES_BYTES:
        raise InputError(f"{path} is over the limit of {limits.MAX_NAMES_BYTES:,} bytes for class names")
    data = path.read_bytes()
    try:
        text = data.decode("utf-16" if data.startswith(codecs.BOM_UTF16_LE) else "utf-8-sig")  # as Windows saves
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text") from error
    return [line.strip() for line in text.splitlines() if line.strip()]


def read_list(path: Path, labels: np.ndarray) -> dict[int, str]:
    """A name a line: for each label in use, or for each number from 0 to the highest."""
    names, used = read_lines(path), np.unique(labels).tolist()
    for numbers in (used, range(max(used, default=0) + 1)):
        if len(numbers) == len(names):
            return dict(zip(numbers, names, strict=True))
    raise InputError(f"{path} has {len(names)} names for {len(used)} classes; it needs one a line, in label order")


def read_mapping(path: Path) -> dict[int, str]:
    """EMNIST's: a label and a character code. Its letters add the lower case's code, which shares the class."""
    rows = [line.split() for line in read_lines(path)]
    try:
        return {int(label): chr(int(code)) for label, code, *_ in rows}
    except (ValueError, OverflowError) as error:
        raise InputError(f"Each line of {path} must be a label and a character's code, such as `10 65`") from error
