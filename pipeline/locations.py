"""Where checkpoints and runs are."""

import os
from pathlib import Path

from platformdirs import user_data_path

CHECKPOINTS = Path(__file__).resolve().parent.parent / "checkpoints"
SHIPPED = ("base", "tuned")


def classifiers_folder() -> Path:
    return Path(os.environ.get("LEGIBLE_CLASSIFIERS") or CHECKPOINTS / "classifiers")


def data_folder() -> Path:
    """Holds runs and the downloaded MNIST."""
    return Path(os.environ.get("LEGIBLE_HOME") or user_data_path("legible", appauthor=False)).resolve()
