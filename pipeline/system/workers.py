"""The app's helper processes. Each is the `main` of a module named *worker.py, which reads and writes lines."""

import subprocess
import sys
from importlib import import_module

from pipeline.system.locations import PACKAGE
from pipeline.system.processes import DETACHED, importing


def start_worker(module: str, *arguments: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-m", __name__, module, *arguments],
        cwd=PACKAGE.parent,  # a Space runs the package without installing it
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        **DETACHED,
    )


if __name__ == "__main__":
    with importing():
        worker = import_module(sys.argv[1])
    worker.main(*sys.argv[2:])
