"""Clocks and formats."""

import statistics
import time
from collections.abc import Callable, Iterator

import psutil

Rows = Iterator[tuple[str, str, str]]


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_seconds(work: Callable[[int], object], repeats: int = 9) -> float:
    """`work` gets the repeat's number, so that it can ask for something new. The first call is a warm-up."""
    work(0)
    return statistics.median(seconds_of(lambda: work(i)) for i in range(1, repeats + 1))  # noqa: B023


def ms(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms" if seconds >= 0.01 else f"{1000 * seconds:.2f} ms"


def wait_for_quiet() -> None:
    """A new app warms its worker up in the background."""
    while psutil.cpu_percent(1) > 15:
        pass
