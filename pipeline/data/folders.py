"""Folders of image files: which are splits, which are classes, and which only wrap the rest."""

import os
import re

import numpy as np

from pipeline.data import limits
from pipeline.data.classes import normalised, number_names
from pipeline.data.messages import counted, listed
from pipeline.data.pictures import decode_files
from pipeline.data.source import Source
from pipeline.data.tree import Folder
from pipeline.errors import InputError

TRAIN, TEST, VALIDATION = "train|training", "test|testing", "val|valid|validation"
MAX_LOOSE_SHARE = 0.1  # a few images beside the class folders are previews; more could be a class of their own


def open_folder(root: Folder, notes: list[str]) -> Source:
    if others := [os.path.relpath(other, root.path) for other in root.all_others()]:
        notes.append(f"Skipped {counted(len(others), 'file')} of other types: {listed(others)}.")
    if empty := [child.path.relative_to(root.path) for folder in root.walk() for child in folder.imageless]:
        notes.append(f"Skipped {counted(len(empty), 'folder')} with no images: {listed(empty)}.")

    train, test = find_splits(root, notes)
    groups = [(folder.path.name, folder.all_images()) for folder in train.folders] or [("", train.images)]
    train_count = sum(len(images) for _, images in groups)
    if any(folder.folders for folder in train.folders):
        notes.append(f"The classes are the folders in {train.path}, each with all the folders inside it.")
    if test and train.folders:
        groups += [(folder.path.name, folder.all_images()) for folder in test.folders]
    elif test:
        groups.append(("", test.all_images()))

    paths = [image for _, images in groups for image in images]
    limits.check_count(len(paths), root.path)
    numbers, names = number_names([name for name, _ in groups])
    labels = np.repeat(numbers, [len(images) for _, images in groups])
    return Source(labels, train_count, names if train.folders else None, lambda size: decode_files(paths, size, notes))


def find_splits(root: Folder, notes: list[str]) -> tuple[Folder, Folder | None]:
    while len(root.folders) == 1:
        skip_loose(root, notes)
        root = root.folders[0]
    skip_loose(root, notes)
    trains, tests = named(root, TRAIN), named(root, TEST) + named(root, VALIDATION)
    if len(trains) > 1:
        raise InputError(f"{root.path} has several training folders ({names_of(trains)}); give the path of one")
    if not trains and tests and len(tests) == len(root.folders):
        raise InputError(f"{root.path} has {names_of(tests)} but no train folder; give the path of one")
    # Beside `car` and `plane`, `train` is a class.
    if not trains or not (tests or trains[0].folders):
        return root, None

    train, tests = unwrapped(trains[0], notes), [unwrapped(test, notes) for test in tests]
    # Competitions ship their test images without classes, or all in a folder such as `unknown`.
    test = next((test for test in tests if not train.folders or classes_of(test) & classes_of(train)), None)
    used = [split.path for split in (train, test) if split]
    if unused := [folder for folder in root.folders if not any(path.is_relative_to(folder.path) for path in used)]:
        read = listed([path.relative_to(root.path) for path in used])
        notes.append(f"Read {read}, and left out {names_of(unused)}.")
    return train, test


def named(root: Folder, words: str) -> list[Folder]:
    pattern = re.compile(f"({words})([ _-]?(set|data|images))?", re.IGNORECASE)
    return [folder for folder in root.folders if pattern.fullmatch(folder.path.name)]


def classes_of(split: Folder) -> set[str]:
    return {normalised(folder.path.name) for folder in split.folders}


def names_of(folders: list[Folder]) -> str:
    return listed([folder.path.name for folder in folders])


def unwrapped(split: Folder, notes: list[str]) -> Folder:
    """Unzipping `train.zip` leaves `train/train`. A single folder of any other name is a class."""
    skip_loose(split, notes)
    if [folder.path.name for folder in split.folders] == [split.path.name]:
        return unwrapped(split.folders[0], notes)
    return split


def skip_loose(folder: Folder, notes: list[str]) -> None:
    if not (folder.images and folder.folders):
        return
    loose, example = counted(len(folder.images), "image"), os.path.basename(folder.images[0])
    if len(folder.images) > max(1, MAX_LOOSE_SHARE * len(folder.all_images())):
        raise InputError(
            f"{folder.path} has {loose} (such as {example}) and also folders of images ({names_of(folder.folders)}); "
            "put every image in a class's folder, or none"
        )
    notes.append(f"Skipped {loose} (such as {example}) lying beside the folders in {folder.path}.")
