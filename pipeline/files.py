"""Writing that never overwrites a result and never leaves half a file."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from pipeline.errors import InputError


def claim_folder(folder: Path) -> None:
    """Create an output folder, or accept an empty one."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists; choose another output folder")
    folder.mkdir(parents=True, exist_ok=True)


def write_whole(path: Path, data: bytes, durable: bool = True) -> None:
    """A reader finds the old contents or the new, even after a kill or, if `durable`, a power cut."""
    scratch = path.with_name(f".partial-{path.name}")
    try:
        with scratch.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        replace(scratch, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


def replace(source: Path, target: Path) -> None:
    """Windows refuses while the page happens to be reading the target."""
    for _ in range(20):
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(0.05)
    return os.replace(source, target)


def write_json(path: Path, value: Any, durable: bool = True) -> None:
    write_whole(path, json.dumps(value, indent=2).encode() + b"\n", durable)
