"""Choosing classes. Integers are indices, and text holds names."""

import json
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from numbers import Integral
from typing import Any

from pipeline.data.spec import ImageSpec
from pipeline.errors import InputError

Choice = tuple[int, ...] | tuple[str, ...] | str | None
MAX_TEXT = 10_000


def as_choice(value: Any) -> Choice:
    """As far as a choice can be checked without a model."""
    if value is None or (isinstance(value, str) and value.strip() and len(value) <= MAX_TEXT):
        return value
    items = tuple(value) if isinstance(value, list | tuple | range) else (value,)
    if items and all(isinstance(item, Integral) and not isinstance(item, bool) for item in items):
        return tuple(dict.fromkeys(map(int, items)))
    if items and not isinstance(value, str) and all(isinstance(item, str) for item in items):
        return items
    raise ValueError("write classes like 5, 035, A,B or 0-9")


def select(choice: Choice, spec: ImageSpec) -> tuple[int, ...]:
    """The labels that `choice` means. Order is kept and repeats are dropped."""
    if choice is None:
        return spec.labels
    if isinstance(choice, str):
        found = parse(choice, spec.classes)
    else:
        found = [find(item, spec.classes) if isinstance(item, str) else item for item in choice]
    if not found or not set(found) <= set(spec.labels):
        has = f"this model's are {format_classes(spec.labels, spec):.200}" if spec.classes else "this model has none"
        raise InputError(f"classes cannot be {choice!r:.40}: {has}")
    return tuple(dict.fromkeys(label for label in found if label is not None))


@lru_cache(4096)
def words_of(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\s,;]+", re.sub(r"\s*[-–]\s*", "-", unicodedata.normalize("NFKC", text))))


def find(text: str, names: Sequence[str]) -> int | None:
    """The class of that name, however it is spaced, and in either case if that leaves no doubt."""
    if text in names:
        return names.index(text)
    for form in (words_of, lambda name: words_of(name.casefold())):
        if (typed := form(text)) and len(found := [i for i, name in enumerate(names) if form(name) == typed]) == 1:
            return found[0]
    return None


def parse(text: str, names: Sequence[str]) -> list[int | None]:
    """Names and ranges, with commas or spaces between them. A name may itself hold either. Or a JSON list of names."""
    with suppress(ValueError, RecursionError):
        if isinstance(listed := json.loads(text), list) and listed and all(isinstance(name, str) for name in listed):
            return [find(name, names) for name in listed]
    if (whole := find(text.strip(), names)) is not None:
        return [whole]
    words = words_of(text)
    labels: list[int | None] = []
    # Alone, 035 is three characters. In a list, or with a repeat, it was meant as a number or a word.
    is_run = len(words) == 1 and "-" not in words[0] and len(set(words[0])) == len(words[0])
    if is_run and all(len(name) == 1 for name in names):
        words = tuple(words[0])
    longest = max((len(words_of(name)) for name in names), default=1)
    while words and None not in labels:
        starts = ((length, find(" ".join(words[:length]), names)) for length in range(longest, 0, -1))
        length, label = next((start for start in starts if start[1] is not None), (1, None))
        labels += [label] if label is not None else parse_range(words[0], names)
        words = words[length:]
    return labels


def parse_range(word: str, names: Sequence[str]) -> list[int | None]:
    first, last = (find(end, names) for end in word.partition("-")[::2])
    return [None] if first is None or last is None or first > last else list(range(first, last + 1))


def format_classes(labels: Sequence[int], spec: ImageSpec) -> str:
    """Text that `select` reads back, and that is empty for an unconditional model."""
    names = [spec.name(label) for label in labels]
    if not any(names):
        return ""
    forms = [", ".join(names) if any(len(name) > 1 for name in names) else ",".join(names)]
    if len(names) > 3 and all(name.isdecimal() or (len(name) == 1 and name.isalpha()) for name in names):
        forms.insert(0, f"{names[0]}-{names[-1]}")
    # With classes hot, dog and hot dog, or one that is a comma, only quotes leave no doubt.
    plain = (text for text in forms if parse(text, spec.classes) == list(labels))
    return next(plain, json.dumps(names, ensure_ascii=False))
