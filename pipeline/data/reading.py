"""From a path to a data set, whatever its format."""

from pathlib import Path

from pipeline.data import idx, limits
from pipeline.data.backgrounds import settle_ink
from pipeline.data.classes import find_classes
from pipeline.data.dataset import Dataset, Split
from pipeline.data.folders import open_folder
from pipeline.data.holdout import MIN_TEST, hold_out, plan_holdout
from pipeline.data.messages import listed
from pipeline.data.npz import open_npz
from pipeline.data.pictures import FORMATS
from pipeline.data.source import Source
from pipeline.data.tree import scan
from pipeline.errors import InputError


def read_dataset(path: Path, size: int | None = None) -> Dataset:
    """Read a folder of images, IDX files or an `.npz`, as squares of `size` pixels or of a size that suits them."""
    if size is not None and not limits.MIN_SIZE <= size <= limits.MAX_SIZE:
        raise InputError(f"The size must be from {limits.MIN_SIZE} to {limits.MAX_SIZE} pixels, not {size}")
    notes: list[str] = []
    source = find_source(path, notes) if path.is_dir() else open_file(path, notes)
    if not (count := source.train_count):
        raise InputError(f"{path} holds no training images")
    classes, labels = find_classes(source, path, notes)
    wanted = plan_holdout(labels[:count], labels[count:], classes, notes)

    images = source.decode(size)
    ink = settle_ink(images, classes, notes)
    testing = labels >= 0
    testing[:count] = hold_out(images[:count], labels[:count], wanted)
    training = (labels >= 0) & ~testing
    train, test = (Split(images[mask], labels[mask]) for mask in (training, testing))
    return Dataset(train, test, classes, ink, tuple(dict.fromkeys(notes)))


def open_file(path: Path, notes: list[str]) -> Source:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_file() and path.suffix.lower() == ".npz":
        return open_npz(path, notes)
    if path.is_file() and idx.NAME.fullmatch(path.name):
        return idx.open_set_of(path, notes)
    if path.suffix.lower() in (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"):
        raise InputError(f"{path} is an archive; unpack it and give the folder")
    raise InputError(f"{path} is not a folder of images, an .npz, or an IDX file named like train-images-idx3-ubyte")


def find_source(path: Path, notes: list[str]) -> Source:
    root = scan(path)
    images, others = root.all_images(), root.all_others()
    sets = idx.find_sets(Path(other) for other in others if "ubyte" in other.lower())
    # A file for each set, by which it can be asked for.
    choices = [files.get(("train", "images")) or min(files.values()) for files in sets.values()]
    if len(images) > MIN_TEST:  # fewer could not be a data set, so they are previews of one
        if sets:
            raise InputError(f"{path} holds both image files and {choices[0]}; give that file, or the images' folder")
        return open_folder(root, notes)
    choices = choices or [Path(other) for other in others if other.lower().endswith(".npz")]
    if len(choices) > 1:
        names = listed([choice.relative_to(path) for choice in choices], 6)
        raise InputError(f"{path} holds several data sets; give the path of one: {names}")
    if choices:
        return open_file(choices[0], notes)
    if images:
        return open_folder(root, notes)
    found = f", only {listed([Path(other).name for other in others])}" if others else ""
    raise InputError(f"{path} holds no images ({', '.join(FORMATS)}), IDX files or .npz{found}")
