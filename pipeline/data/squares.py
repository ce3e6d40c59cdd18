"""Pictures of any shape to squares of one size."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image, ImageOps

from pipeline.data import backgrounds, limits
from pipeline.data.messages import counted
from pipeline.data.pixels import flatten, gather
from pipeline.system.processes import core_count

Shapes = Counter[tuple[int, int]]  # how many images have each width and height
Load = Callable[[int], Image.Image]  # from an index to a picture in L, LA, RGB or RGBA

SAMPLE = 25  # pictures looked at to find a set's usual background
MIN_THREADED_PIXELS = 128 * 128  # smaller pictures take their time in Python, where threads only contend
MAX_THREADS = 8
BATCH = 64


def choose_size(shapes: Shapes, asked: int | None, notes: list[str]) -> int:
    sides: Counter[int] = Counter()
    for shape, count in shapes.items():
        sides[max(shape)] += count
    side, count = sides.most_common(1)[0]
    fits = 2 * count > sides.total() and limits.MIN_SIZE <= side <= limits.MAX_SIZE
    size = asked or (side if fits else limits.DEFAULT_SIZE)
    if resized := sides.total() - sides[size]:
        before = "{}×{}".format(*next(iter(shapes))) if len(shapes) == 1 else "other sizes"
        advice = "" if asked or fits else f"; --size sets another, from {limits.MIN_SIZE} to {limits.MAX_SIZE}"
        notes.append(f"Resized {counted(resized, 'image')} from {before} to {size}×{size}{advice}.")
    return size


def square_all(load: Load, shapes: Shapes, size: int, notes: list[str]) -> np.ndarray:
    count = shapes.total()
    oblong = any(width != height for width, height in shapes)
    usual = usual_background(load, count) if oblong else None
    done: Counter[str] = Counter()

    def one(index: int) -> tuple[np.ndarray, str]:
        return square(flatten(load(index)), size, usual)

    def batches() -> Iterator[np.ndarray]:
        threads = thread_count(shapes)
        with ThreadPoolExecutor(threads) as pool:
            # A batch at a time, so that a damaged file or Ctrl-C does not wait for the rest.
            for start in range(0, count, BATCH):
                for pixels, how in (pool.map if threads > 1 else map)(one, range(start, min(start + BATCH, count))):
                    done[how] += 1
                    yield pixels[None]

    images = gather(batches(), count, size)
    if done["padded"]:
        notes.append(f"Padded {counted(done['padded'], 'oblong image')} with the background's colour.")
    if done["cropped"]:
        notes.append(f"Cropped {counted(done['cropped'], 'oblong image')} to the centre.")
    return images


def thread_count(shapes: Shapes) -> int:
    areas = {shape: shape[0] * shape[1] for shape in shapes}
    if sum(areas[shape] * count for shape, count in shapes.items()) < MIN_THREADED_PIXELS * shapes.total():
        return 1
    # Together the threads hold no more pixels than one file may.
    return min(core_count(), MAX_THREADS, limits.MAX_PIXELS // max(areas.values()))


def measure(image: Image.Image) -> backgrounds.Backgrounds:
    return backgrounds.measure(np.asarray(image.convert("RGB"))[None])


def usual_background(load: Load, count: int) -> np.ndarray | None:
    """The colour behind most of a set's pictures; None if they are photographs."""
    indices = np.linspace(0, count - 1, min(count, SAMPLE), dtype=int).tolist()
    sample = backgrounds.joined([measure(flatten(load(index))) for index in indices])
    return np.quantile(sample.colour, 0.5, axis=0, method="higher") if backgrounds.are_plain(sample) else None


def square(image: Image.Image, size: int, usual: np.ndarray | None) -> tuple[np.ndarray, str]:
    """The pixels, and whether they were padded, cropped or neither."""
    if image.width == image.height:
        return np.asarray(image.resize((size, size), Image.Resampling.LANCZOS)), ""
    own = measure(image)
    enough = backgrounds.WHOLLY_PLAIN if usual is None else backgrounds.CLEARLY_PLAIN
    # Where a letter is cut so close that its border is part ink, the rest of the set knows the background.
    background = own.colour[0] if own.plainness[0] >= enough else usual
    if background is None:
        return np.asarray(ImageOps.fit(image, (size, size), Image.Resampling.LANCZOS)), "cropped"
    width, height = (max(1, round(side * size / max(image.size))) for side in image.size)
    canvas = Image.new("RGB", (size, size), tuple(background.astype(int).tolist()))
    canvas.paste(image.resize((width, height), Image.Resampling.LANCZOS), ((size - width) // 2, (size - height) // 2))
    return np.asarray(canvas), "padded"
