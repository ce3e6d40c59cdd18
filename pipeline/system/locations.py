"""Where checkpoints and runs are."""

import os
from pathlib import Path

from platformdirs import user_data_path

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries inside the package what a checkout has beside it.
BUNDLE = PACKAGE / "bundle" if (PACKAGE / "bundle").is_dir() else PACKAGE.parent
CHECKPOINTS = BUNDLE / "checkpoints"
SHIPPED = ("base", "tuned", "fashion")


def data_folder() -> Path:
    """Holds runs and the downloaded MNIST."""
    return Path(os.environ.get("LEGIBLE_HOME") or user_data_path("legible", appauthor=False)).resolve()
