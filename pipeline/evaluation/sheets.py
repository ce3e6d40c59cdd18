"""A grid of samples with their labels, as one picture."""

import math
from collections.abc import Sequence
from typing import Literal

from PIL import Image, ImageDraw

from pipeline.evaluation.frames import Frame
from pipeline.evaluation.lettering import write

Outcome = Literal["right", "wrong", "unread", "unknown"]

SIDE, GAP, CAPTION, MARK_WIDTH = 84, 6, 20, 17
COLOURS = {"right": "#4ade80", "wrong": "#fb7185", "unread": "#a8a29e", "unknown": "#a8a29e"}
# Drawn as strokes on a 10-pixel square, since Pillow's own font has no such glyphs.
MARKS = {
    "right": [(0, 5, 4, 9), (4, 9, 10, 0)],
    "wrong": [(0, 0, 9, 9), (0, 9, 9, 0)],
    "unread": [(0, 5, 10, 5)],
}


def outcome(name: str, text: str | None) -> Outcome:
    if text is None:
        return "unknown"
    return "right" if text == name else "wrong" if text else "unread"


def sheet(frame: Frame, title: str = "") -> Image.Image:
    """Under each image: whether it was read as the class asked for, and as what. If nobody read it, that class."""
    count, scale = len(frame.labels), max(1, round(SIDE / max(frame.images.shape[1:3])))
    tall, wide = (scale * side for side in frame.images.shape[1:3])
    per_class = max(1, frame.labels.count(frame.labels[0]))
    row_for_each = 5 <= per_class <= 20 and per_class < count
    columns = per_class if row_for_each else min(count, max(10, math.isqrt(count)))
    caption = CAPTION if any(frame.names) else 0
    width, height, top = wide + GAP, tall + caption + GAP, CAPTION + GAP if title else 0
    page = Image.new("RGB", (columns * width + GAP, top + math.ceil(count / columns) * height + GAP), "#292524")
    draw = ImageDraw.Draw(page)
    write(draw, (GAP, GAP), title, "white", page.width - 2 * GAP)
    for i, (image, name, text) in enumerate(zip(frame.images, frame.names, frame.texts, strict=True)):
        x, y = GAP + i % columns * width, top + GAP + i // columns * height
        page.paste(Image.fromarray(image).resize((wide, tall), Image.Resampling.NEAREST), (x, y))
        result, y = outcome(name, text), y + tall + 6
        for x0, y0, x1, y1 in MARKS.get(result, []):
            draw.line((x + x0, y + y0, x + x1, y + y1), COLOURS[result], width=2)
        indent = MARK_WIDTH if result in MARKS else 0
        write(draw, (x + indent, y - 4), name if text is None else text or "unread", COLOURS[result], wide - indent)
    return page


def stack(pictures: Sequence[Image.Image]) -> Image.Image:
    page = Image.new("RGB", (max(p.width for p in pictures), sum(p.height for p in pictures)), "#292524")
    for i, picture in enumerate(pictures):
        page.paste(picture, (0, sum(above.height for above in pictures[:i])))
    return page
