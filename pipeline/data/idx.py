"""IDX files, as MNIST, Fashion-MNIST, KMNIST and EMNIST come."""

import gzip
import math
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from pipeline.data import limits
from pipeline.data.arrays import decode_arrays
from pipeline.data.idx_names import find_names
from pipeline.data.messages import naming_damage
from pipeline.data.source import Source
from pipeline.errors import InputError

NAME = re.compile(
    r"(?P<prefix>.*?)(?:(?P<split>train|t10k|test)[-_.])?(?P<kind>images|labels)[-_.]idx\d[-_.]ubyte(\.gz)?",
    re.IGNORECASE,
)
CHUNK = 2**20

SetName = tuple[Path, str]  # a folder, and how the names of one set's files in it begin
Files = dict[tuple[str, str], Path]  # by "train" or "test", and "images" or "labels"


def find_sets(paths: Iterable[Path]) -> dict[SetName, Files]:
    sets: dict[SetName, Files] = {}
    for path in sorted(paths):  # so that of two copies, the unpacked one is read
        if (match := NAME.fullmatch(path.name)) and path.is_file():
            # Some unzipping tools put each file in a folder of its own name.
            folder = path.parent.parent if NAME.fullmatch(path.parent.name) else path.parent
            split = "train" if (match["split"] or "train").lower() == "train" else "test"
            sets.setdefault((folder, match["prefix"]), {}).setdefault((split, match["kind"].lower()), path)
    return sets


def open_set_of(path: Path, notes: list[str]) -> Source:
    """The set that one file belongs to."""
    ((name, chosen),) = find_sets([path]).items()
    folder = name[0]
    return open_idx(name, find_sets([*folder.glob("*"), *folder.glob("*ubyte/*")]).get(name, {}) | chosen, notes)


def open_idx(name: SetName, files: Files, notes: list[str]) -> Source:
    folder, prefix = name
    splits = [split for split in ("train", "test") if (split, "images") in files]
    labelled = any(kind == "labels" for _, kind in files)
    for (split, kind), path in files.items():
        if (split, other := "labels" if kind == "images" else "images") not in files and labelled:
            raise InputError(f"{path} has no file of {other} beside it")
    paths = [files[split, "images"] for split in splits]
    if splits == ["test"]:
        notes.append(f"Trained on {paths[0].name}, as no training file lies beside it.")

    shapes = [read_shape(path, rank=3) for path in paths]
    counts = [shape[0] for shape in shapes]
    limits.check_count(sum(counts), paths[0])
    limits.check_bytes(sum(map(math.prod, shapes)), paths[0])
    if labelled:
        for split, path, count in zip(splits, paths, counts, strict=True):
            if (found := read_shape(files[split, "labels"], rank=1)[0]) != count:
                raise InputError(f"{path} has {count:,} images but {files[split, 'labels'].name} has {found:,} labels")
        labels = np.concatenate([read_idx(files[split, "labels"], rank=1) for split in splits])
        names = find_names(folder, prefix, labels[: counts[0]], notes)
    else:
        notes.append(f"No file of labels lies beside {paths[0].name}.")
        labels, names = np.zeros(sum(counts), np.uint8), None

    def decode(size: int | None) -> np.ndarray:
        parts = [read_idx(path, rank=3) for path in paths]
        if prefix.lower().startswith("emnist"):
            notes.append("Transposed the images, as EMNIST stores them by columns.")
            parts = [part.swapaxes(1, 2) for part in parts]
        return decode_arrays(parts, size, paths[0], notes)

    return Source(labels, counts[0], names, decode)


@contextmanager
def opened(path: Path, rank: int) -> Iterator[tuple[BufferedIOBase, tuple[int, ...]]]:
    """The file, just past its header, and the shape that the header states."""
    with naming_damage(path), path.open("rb") as raw:
        # By content, because browsers unpack a download and keep its name.
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        header = file.read(4 + 4 * rank)
        if len(header) < 4 + 4 * rank or header[:4] != bytes([0, 0, 8, rank]):
            raise InputError(f"{path} is not an IDX file of bytes with {rank} dimension(s)")
        yield file, struct.unpack(f">{rank}I", header[4:])


def read_shape(path: Path, rank: int) -> tuple[int, ...]:
    with opened(path, rank) as (_, shape):
        return shape


def read_idx(path: Path, rank: int) -> np.ndarray:
    """Unpacks no more than the header states, whatever the file holds."""
    with opened(path, rank) as (file, shape):
        values = np.empty(math.prod(shape), np.uint8)
        found = sum(file.readinto(values[start : start + CHUNK].data) for start in range(0, len(values), CHUNK))
        if found < len(values) or file.read(1):
            raise InputError(f"{path} is cut or padded: it does not hold the {len(values):,} bytes that it states")
    return values.reshape(shape)
