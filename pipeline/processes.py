"""Sharing the machine between torch, Tesseract and the worker."""

import os
import subprocess
from typing import Any

# For children that must not get the terminal's Ctrl-C. They end when their input closes.
DETACHED: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}


def core_count() -> int:
    # A container reports its host's cores, so Spaces states the real number.
    return max(1, int(float(os.environ.get("CPU_CORES") or os.cpu_count() or 1)))


def tune_process() -> None:
    """Call before torch loads. Its idle threads otherwise spin for milliseconds on cores that others need."""
    os.environ.setdefault("GOMP_SPINCOUNT", "30000")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if "CPU_CORES" in os.environ:
        os.environ.setdefault("OMP_NUM_THREADS", str(core_count()))
