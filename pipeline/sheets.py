"""A grid of samples with their labels, as one picture."""

import math
from collections.abc import Sequence
from typing import Literal

from PIL import Image, ImageDraw, ImageFont

from pipeline.frames import Frame

Outcome = Literal["right", "wrong", "unread", "unknown"]

SCALE, GAP, CAPTION = 3, 6, 20
COLOURS = {"right": "#4ade80", "wrong": "#fb7185", "unread": "#a8a29e"}
# Drawn as strokes on a 10-pixel square, since Pillow's own font has no such glyphs.
MARKS = {
    "right": [(0, 5, 4, 9), (4, 9, 10, 0)],
    "wrong": [(0, 0, 9, 9), (0, 9, 9, 0)],
    "unread": [(0, 5, 10, 5)],
}


def outcome(digit: int, text: str | None) -> Outcome:
    if text is None:
        return "unknown"
    return "right" if text == str(digit) else "wrong" if text else "unread"


def sheet(frame: Frame, title: str = "") -> Image.Image:
    """Under each image: whether Tesseract read the digit asked for, and what it read."""
    digits = frame.digits
    side, top = 28 * SCALE, CAPTION + GAP if title else 0
    per_digit = max(1, digits.count(digits[0]))
    row_for_each = 5 <= per_digit <= 20 and per_digit < len(digits)
    columns = per_digit if row_for_each else min(len(digits), max(10, math.isqrt(len(digits))))
    width, height = side + GAP, side + CAPTION + GAP
    page = Image.new("RGB", (columns * width + GAP, top + math.ceil(len(digits) / columns) * height + GAP), "#292524")
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(15)
    draw.text((GAP, GAP), title, "white", font)
    for i, (image, digit, text) in enumerate(zip(frame.images, digits, frame.texts, strict=True)):
        x, y = GAP + i % columns * width, top + GAP + i // columns * height
        page.paste(Image.fromarray(image).resize((side, side), Image.Resampling.NEAREST), (x, y))
        result, y = outcome(digit, text), y + side + 6
        for x0, y0, x1, y1 in MARKS.get(result, []):
            draw.line((x + x0, y + y0, x + x1, y + y1), COLOURS[result], width=2)
        if result in COLOURS:
            draw.text((x + 17, y - 4), text or "unread", COLOURS[result], font)
    return page


def stack(pictures: Sequence[Image.Image]) -> Image.Image:
    page = Image.new("RGB", (max(p.width for p in pictures), sum(p.height for p in pictures)), "#292524")
    for i, picture in enumerate(pictures):
        page.paste(picture, (0, sum(above.height for above in pictures[:i])))
    return page
