"""What lies in a folder, without the clutter that systems leave there."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.data import limits
from pipeline.data.classes import natural_order, normalised
from pipeline.data.pictures import SUFFIXES
from pipeline.errors import InputError

CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "icon\r", "@eadir", "$recycle.bin"}


@dataclass
class Folder:
    path: Path
    images: list[str] = field(default_factory=list)  # paths as strings, which take a fraction of the memory
    others: list[str] = field(default_factory=list)
    folders: list["Folder"] = field(default_factory=list)  # with images somewhere in them
    imageless: list["Folder"] = field(default_factory=list)

    def walk(self) -> Iterator["Folder"]:
        yield self
        for folder in (*self.folders, *self.imageless):
            yield from folder.walk()

    def all_images(self) -> list[str]:
        return [image for folder in self.walk() for image in folder.images]

    def all_others(self) -> list[str]:
        return [other for folder in self.walk() for other in folder.others]


def scan(root: Path) -> Folder:
    """In an order that is the same on every file system. Links are followed, except back to a folder above."""
    seen = 0

    def visit(path: Path, above: tuple[Path, ...]) -> Folder:
        nonlocal seen
        if len(above) > limits.MAX_DEPTH:
            raise InputError(f"{root} has folders more than {limits.MAX_DEPTH} deep")
        above = (*above, path.resolve())
        folder, children = Folder(path), []
        with os.scandir(path) as entries:
            for entry in entries:
                if (seen := seen + 1) > limits.MAX_FILES:
                    raise InputError(f"{root} holds more than the limit of {limits.MAX_FILES:,} files")
                name = entry.name.lower()
                if name.startswith(".") or name in CLUTTER:
                    continue
                if entry.is_dir():
                    children.append(entry.name)
                else:
                    (folder.images if name.endswith(SUFFIXES) and entry.is_file() else folder.others).append(entry.path)
        folder.images.sort(key=normalised)
        folder.others.sort(key=normalised)
        for name in sorted(children, key=natural_order):
            if (path / name).resolve() not in above:
                child = visit(path / name, above)
                (folder.folders if child.images or child.folders else folder.imageless).append(child)
        return folder

    return visit(root, ())
