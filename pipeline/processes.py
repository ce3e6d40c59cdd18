"""How many cores there are to use."""

import os


def core_count() -> int:
    # A container reports its host's cores, so Spaces states the real number.
    return max(1, int(float(os.environ.get("CPU_CORES") or os.cpu_count() or 1)))
