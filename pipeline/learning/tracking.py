"""Sending metrics to one of accelerate's trackers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from accelerate.tracking import LOGGER_TYPE_TO_CLASS, get_available_trackers

from pipeline.errors import InputError
from pipeline.settings.base import Settings

Log = Callable[[dict[str, float], int], None]


def check_tracker(name: str | None) -> None:
    if name is not None and name not in map(str, get_available_trackers()):
        known = ", ".join(LOGGER_TYPE_TO_CLASS)
        raise InputError(f"The tracker '{name}' is not installed. accelerate can log to: {known}")


@contextmanager
def tracking(name: str | None, folder: Path, config: Settings) -> Iterator[Log]:
    """A tracker that keeps files keeps them in `folder`/logs."""
    if name is None:
        yield lambda values, step: None
        return
    kind = LOGGER_TYPE_TO_CLASS[name]
    tracker = kind("legible", folder / "logs") if kind.requires_logging_directory else kind("legible")
    tracker.start()
    try:
        tracker.store_init_configuration({key: str(value) for key, value in config.model_dump().items()})
        yield tracker.log
    finally:
        tracker.finish()
