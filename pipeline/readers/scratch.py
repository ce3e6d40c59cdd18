"""Temporary folders that outlast a killed owner only until the next one is made."""

import shutil
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

PREFIX = "legible-ocr-"


class Scratch:
    """A folder is in use while the lock beside it is held. The system frees that, however its holder ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock = FileLock(f"{path}.lock", timeout=0, thread_local=False)
        self.lock.acquire()

    @classmethod
    def new(cls) -> "Scratch":
        parent = Path(tempfile.gettempdir())
        sweep(parent)
        scratch = cls(parent / f"{PREFIX}{uuid.uuid4().hex}")
        scratch.path.mkdir(0o700)
        return scratch

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self.lock.release()
        with suppress(OSError):
            Path(self.lock.lock_file).unlink()


def sweep(parent: Path) -> None:
    for lock in parent.glob(f"{PREFIX}*.lock"):
        with suppress(OSError):  # it is in use, or another user's
            if (folder := lock.with_suffix("")).is_dir():  # or else its owner may be about to take the lock
                Scratch(folder).remove()
