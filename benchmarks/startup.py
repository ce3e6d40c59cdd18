"""Cold starts, against the imports that cannot be avoided."""

import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import serving
from benchmarks.timing import Rows, median_seconds, ms


def python_seconds(*arguments: str) -> float:
    return median_seconds(lambda _: subprocess.run([sys.executable, *arguments], check=True, capture_output=True), 3)


def measure(home: Path) -> Rows:
    yield "`legible --help`", ms(python_seconds("-m", "pipeline", "--help")), ""
    # Leaving by os._exit keeps the interpreter's clean-up out of the baseline.
    imports = python_seconds("-c", "import os, torch, diffusers, gradio; os._exit(0)")
    yield "Importing torch, diffusers and gradio", ms(imports), ""
    times = []
    for _ in range(3):
        started = time.perf_counter()
        with serving(home):
            times.append(time.perf_counter() - started)
    ready = sorted(times)[1]
    yield "The app serves its page", ms(ready), f"{ready / imports:.2f}× those imports"
