"""The wording that notes and errors share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pipeline.errors import InputError


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[object], most: int = 3) -> str:
    shown = ", ".join(map(str, items[:most]))
    return f"{shown} and {len(items) - most:,} more" if len(items) > most else shown


@contextmanager
def naming_damage(source: object) -> Iterator[None]:
    """Decoders raise nearly every type of exception on bad bytes, and seldom say which file it was."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"Cannot read {source}: {error.strerror}") from error
        raise InputError(f"{source} is cut or damaged: {' '.join(str(error).split())}") from error
