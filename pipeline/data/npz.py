"""NumPy's `.npz` files, never unpickled."""

import io
import math
import zipfile
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from pipeline.data import limits
from pipeline.data.arrays import decode_arrays
from pipeline.data.classes import number_names
from pipeline.data.messages import listed, naming_damage
from pipeline.data.source import Source
from pipeline.errors import InputError

# The keys of images and labels, for training and then for testing.
LAYOUTS = [
    [("images", "labels"), ("test_images", "test_labels")],
    [("x_train", "y_train"), ("x_test", "y_test")],
    [("train_images", "train_labels"), ("test_images", "test_labels")],
]
MAX_HEADER_BYTES = 2**14


def open_npz(path: Path, notes: list[str]) -> Source:
    with naming_damage(path), zipfile.ZipFile(path) as archive:
        members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}
        layout = next((layout for layout in LAYOUTS if layout[0][0] in members), None)
        if layout is None:
            raise InputError(f"{path} has no array named images or x_train; it has {listed([*members], 8) or 'none'}")
        labelled = layout[0][1] in members
        # Test images are of no use without labels, if the training images have them.
        splits = [(x, y) for x, y in layout if x in members and (y in members or not labelled)]
        image_keys, label_keys = [x for x, _ in splits], [y for _, y in splits if labelled]
        keys = image_keys + label_keys + (["classes"] if labelled and "classes" in members else [])
        if unused := [key for key in members if key not in keys]:
            notes.append(f"Left out the arrays named {listed(unused)}.")

        headers = {key: read_header(archive, members[key], path) for key in keys}
        counts = check_headers(headers, splits, path)
        arrays = {key: read_array(path, members[key]) for key in keys if key not in image_keys}

    if labelled:
        labels, names = number_labels([arrays[key] for key in label_keys], arrays.get("classes"), path)
    else:
        labels, names = np.zeros(sum(counts), np.int64), None

    def decode(size: int | None) -> np.ndarray:
        return decode_arrays([read_array(path, members[key]) for key in image_keys], size, path, notes)

    return Source(labels, counts[0], names, decode)


def read_header(archive: zipfile.ZipFile, name: str, path: Path) -> tuple[tuple[int, ...], np.dtype]:
    # zipfile unpacks the other methods without a bound.
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{path} is not compressed as NumPy does it; save it with numpy.savez_compressed")
    with archive.open(name) as member:
        start = io.BytesIO(member.read(MAX_HEADER_BYTES))
    read = npy.read_array_header_1_0 if npy.read_magic(start) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(start)
    if dtype.hasobject:
        raise InputError(f"{name} in {path} holds Python objects, which are never unpickled; save numbers or strings")
    if min(shape, default=-1) < 0:
        raise InputError(f"{name} in {path} is not a list of values: its shape is {shape}")
    return shape, dtype


def check_headers(
    headers: dict[str, tuple[tuple[int, ...], np.dtype]], splits: list[tuple[str, str]], path: Path
) -> list[int]:
    """Returns the number of images in each split."""
    sizes = {key: math.prod(shape) * max(1, dtype.itemsize) for key, (shape, dtype) in headers.items()}
    lengths = {key: shape[0] for key, (shape, _) in headers.items()}
    counts = [lengths[images] for images, _ in splits]
    limits.check_count(sum(counts), path)
    limits.check_bytes(sum(sizes.values()), path)
    if sizes.get("classes", 0) > limits.MAX_NAMES_BYTES:
        raise InputError(f"The classes in {path} are over the limit of {limits.MAX_NAMES_BYTES:,} bytes for names")
    for images, labels in splits:
        if (dtype := headers[images][1]).kind not in "buif":
            raise InputError(f"The {images} in {path} must be real numbers, not {dtype}")
        if lengths.get(labels, lengths[images]) != lengths[images]:
            raise InputError(f"{path} has {lengths[images]:,} {images} but {lengths[labels]:,} {labels}")
    return counts


def read_array(path: Path, name: str) -> np.ndarray:
    with naming_damage(path), zipfile.ZipFile(path) as archive, archive.open(name) as member:
        return npy.read_array(member, allow_pickle=False)


def number_labels(
    parts: list[np.ndarray], classes: np.ndarray | None, path: Path
) -> tuple[np.ndarray, dict[int, str] | None]:
    labels = np.concatenate([one_each(part, path) for part in parts if len(part)] or [np.zeros(0)])
    if labels.dtype.kind in "SU":
        values, indices = np.unique(labels, return_inverse=True)
        numbers, names = number_names(as_text(values))
        return numbers[indices], names
    if labels.dtype.kind not in "buif" or not (np.isfinite(labels) & (labels == np.floor(labels * 1.0))).all():
        raise InputError(f"The labels in {path} must be whole numbers or strings")
    # An unconditional model's samples have an empty list of classes.
    return labels.astype(np.int64), dict(enumerate(as_text(classes))) if classes is not None and classes.size else None


def one_each(labels: np.ndarray, path: Path) -> np.ndarray:
    """From a list, a column or one-hot rows."""
    if labels.size == len(labels):
        return labels.ravel()
    if labels.ndim == 2 and labels.dtype.kind in "buif" and (np.count_nonzero(labels, axis=1) == 1).all():
        return labels.astype(bool).argmax(axis=1)
    raise InputError(f"The labels in {path} have shape {labels.shape}; there must be one for each image")


def as_text(values: np.ndarray) -> list[str]:
    # Bytes that are not UTF-8 are refused later, with the other names that cannot be shown.
    items = values.ravel().tolist()
    return [item.decode(errors="surrogateescape") if isinstance(item, bytes) else str(item) for item in items]
