"""From a file's labels to named classes."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pipeline.data import limits
from pipeline.data.messages import counted, listed
from pipeline.data.source import Source
from pipeline.errors import InputError


def normalised(name: str) -> str:
    """macOS stores an accent apart from its letter, and keyboards type the two as one."""
    return unicodedata.normalize("NFC", name)


def natural_order(name: str) -> tuple[list[int | str], str]:
    """A sort key that puts 2 before 10, and apple before Banana."""
    name = normalised(name)
    parts = re.split(r"(\d{1,18})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def number_names(names: Sequence[str]) -> tuple[np.ndarray, dict[int, str]]:
    """A label for each of `names`, in natural order, and the name of each label."""
    ordered = sorted({normalised(name) for name in names}, key=natural_order)
    numbers = {name: number for number, name in enumerate(ordered)}
    return np.array([numbers[normalised(name)] for name in names], np.int64), dict(enumerate(ordered))


def find_classes(source: Source, path: Path, notes: list[str]) -> tuple[tuple[str, ...], np.ndarray]:
    """The training images' classes, and each image's index among them: -1 for a test image of any other."""
    known = np.unique(source.labels[: source.train_count])
    if len(known) > limits.MAX_CLASSES:
        raise InputError(f"{path} has {len(known):,} classes; the limit is {limits.MAX_CLASSES}")
    names = {label: str(label) for label in known.tolist()} if source.names is None else source.names
    if unnamed := [label for label in known.tolist() if label not in names]:
        raise InputError(f"The class names of {path} have none for label {listed(unnamed)}")
    classes = tuple(normalised(names[label]) for label in known.tolist())
    check_names(classes, path)

    labels = np.where(np.isin(source.labels, known), np.searchsorted(known, source.labels), -1)
    if len(unknown := source.labels[labels < 0]):
        strangers = [names.get(label, label) for label in np.unique(unknown).tolist()]
        notes.append(f"Left out {counted(len(unknown), 'test image')} of classes not trained on: {listed(strangers)}.")
    if len(classes) == 1 and (source.names or known[0]):
        notes.append(f"All the training images are of one class, {classes[0]}, so it is not used as a label.")
    return classes if len(classes) > 1 else (), labels.astype(np.int64)


def check_names(classes: tuple[str, ...], path: Path) -> None:
    for name in classes:
        # Control characters, and what Python makes of file names that are not UTF-8.
        if not name.strip() or any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
            raise InputError(f"{path} has a class named {name!r}, which cannot be shown; rename it")
        if classes.count(name) > 1:
            raise InputError(f"{path} has two classes named {name}")
