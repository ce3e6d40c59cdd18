"""Users' names on a picture, in whatever script they are written."""

from functools import lru_cache
from typing import Any

from PIL import ImageDraw, ImageFont

SIZES = (15, 13, 11)


def write(draw: ImageDraw.ImageDraw, place: tuple[int, int], text: str, colour: str, width: int) -> None:
    """Smaller, and then shorter, until it fits."""
    text, font = fitted(text, width)
    draw.text(place, text, colour, font)


@lru_cache(1024)
def fitted(text: str, width: int) -> tuple[str, Any]:
    path = None if text.isascii() else font_with(text)
    if path is None:
        text = text.encode("ascii", "backslashreplace").decode()
    for size in SIZES:
        font = ImageFont.truetype(path, size) if path else ImageFont.load_default(size)
        if font.getlength(text) <= width:
            return text, font
    cuts = (f"{text[:length]}..." for length in range(len(text), 0, -1))
    return next((cut for cut in cuts if font.getlength(cut) <= width), text[:1]), font


def font_with(text: str) -> str | None:
    """A font of this machine's, or of matplotlib's, that has every character."""
    from matplotlib import font_manager  # slow, and most sheets do without it

    def plainest(entry: Any) -> tuple[bool, ...]:
        return entry.style != "normal", entry.weight != 400, entry.name != "DejaVu Sans", "Sans" not in entry.name

    for entry in sorted(font_manager.fontManager.ttflist, key=plainest):
        font = font_manager.get_font(entry.fname)
        if "Last Resort" not in entry.name and all(font.get_char_index(ord(character)) for character in text):
            return entry.fname
    return None
