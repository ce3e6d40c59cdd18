"""Sharing the machine between torch, Tesseract and the worker."""

import gc
import os
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pipeline.errors import InputError

# For children that must not get the terminal's Ctrl-C. They end when their input closes.
DETACHED: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}


def core_count() -> int:
    # A container reports its host's cores, so Spaces states the real number.
    stated = os.environ.get("CPU_CORES", "").strip()
    usable = getattr(os, "process_cpu_count", os.cpu_count)  # a Space's Python lacks the first
    try:
        return max(1, int(float(stated or usable() or 1)))
    except (ValueError, OverflowError):
        raise InputError(f"CPU_CORES cannot be {stated!r}: it should be a number") from None


@contextmanager
def handling_stop_signals(handler: Any) -> Iterator[None]:
    """Ctrl-C, and SIGTERM, which is how servers and job schedulers ask for the same."""
    previous = {number: signal.signal(number, handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)


@contextmanager
def stopping_on_signal() -> Iterator[Callable[[], bool]]:
    """Yields whether a stop has been asked for. A second Ctrl-C quits at once."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    with handling_stop_signals(note):
        yield lambda: bool(received)


@contextmanager
def importing() -> Iterator[None]:
    """Looking for garbage takes a quarter of the time that torch, diffusers and Gradio need to load."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def keep_freed_memory() -> None:
    """Freeing one large block teaches glibc to keep such blocks, so that activations stop costing page faults."""
    bytes(31 * 2**20)


def tune_process() -> None:
    """Call before torch loads. Its idle threads otherwise spin for milliseconds on cores that others need."""
    # With one core busy, ten times this makes a run three times slower. With no spinning, a quiet one loses a tenth.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if folder := os.environ.get("LEGIBLE_CLASSIFIERS"):  # the worker starts in another folder
        os.environ["LEGIBLE_CLASSIFIERS"] = os.path.abspath(os.path.expanduser(folder))
    if "CPU_CORES" in os.environ:
        os.environ.setdefault("OMP_NUM_THREADS", str(core_count()))
