"""Writing that never overwrites a result and never leaves half a file."""

import json
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from pipeline.errors import InputError

LOCK, PARTIAL = ".lock", ".partial"


def lock_folder(folder: Path, timeout: float = 0.3) -> BaseFileLock:
    """Held by whoever writes there. The system frees it if they die."""
    lock = FileLock(folder / LOCK, timeout, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"The work in {folder} is still going") from None
    return lock


def check_unused(folder: Path) -> None:
    """What a killed `create_folder` leaves does not count."""
    if folder.exists() and (not folder.is_dir() or set(os.listdir(folder)) - {LOCK, PARTIAL}):
        raise InputError(f"{folder} already exists; choose another output folder")


def create_folder(folder: Path, fill: Callable[[Path], object]) -> BaseFileLock:
    """Give a new or empty folder all that `fill` writes, or else nothing. Returns the folder's lock, held."""
    check_unused(folder)
    is_new, scratch = not folder.exists(), folder / PARTIAL
    folder.mkdir(parents=True, exist_ok=True)
    lock, written = lock_folder(folder), []
    try:
        check_unused(folder)  # someone may have had the lock first
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        fill(scratch)
        for name in (written := os.listdir(scratch)):
            os.rename(scratch / name, folder / name)
        scratch.rmdir()
    except BaseException:
        for name in written:
            with suppress(FileNotFoundError):
                os.rename(folder / name, scratch / name)
        shutil.rmtree(scratch, ignore_errors=True)
        discard_lock(lock)
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        raise
    return lock


def write_folder(folder: Path, fill: Callable[[Path], object]) -> None:
    """For a folder that is complete once it is filled."""
    discard_lock(create_folder(folder, fill))


def discard_lock(lock: BaseFileLock) -> None:
    lock.release()
    Path(lock.lock_file).unlink(missing_ok=True)


def claim_folder(folder: Path) -> None:
    check_unused(folder)
    folder.mkdir(parents=True, exist_ok=True)


def check_new(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} already exists; choose another output file")


@contextmanager
def staged(path: Path, data: bytes, durable: bool, mark: str = "") -> Iterator[Path]:
    """A scratch file beside `path` that holds `data`."""
    scratch = path.with_name(f"{PARTIAL}{mark}-{path.name}")
    try:
        with scratch.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        yield scratch
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes, durable: bool = True) -> None:
    """A reader finds the old contents or the new, even after a kill or, if `durable`, a power cut."""
    with staged(path, data, durable) as scratch:
        replace(scratch, path)


def write_new(path: Path, data: bytes) -> None:
    """Of several writers to one path, the first wins and the others get an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with staged(path, data, durable=True, mark=secrets.token_hex(4)) as scratch:
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            check_new(path)
            raise
        replace(scratch, path)


def replace(source: Path, target: Path) -> None:
    """Windows refuses while the page happens to be reading the target."""
    for _ in range(20):
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(0.05)
    return os.replace(source, target)


def write_json(path: Path, value: Any, durable: bool = True) -> None:
    write_whole(path, json.dumps(value, indent=2).encode() + b"\n", durable)
