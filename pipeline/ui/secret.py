"""The secret that makes whoever holds it the app's owner. No address or header can tell: a proxy hides both."""

import os
import re
import secrets
from pathlib import Path

from filelock import FileLock

from pipeline.errors import InputError
from pipeline.system.locations import data_folder

VARIABLE = "LEGIBLE_SECRET"
USABLE = re.compile(r"[\w.~+/=-]{16,}", re.ASCII)  # unchanged by an address or a header


def on_space() -> bool:
    return "SPACE_ID" in os.environ


def owners_secret() -> str:
    if given := os.environ.get(VARIABLE, "").strip():
        return checked(given, VARIABLE)
    fresh, path = secrets.token_hex(24), data_folder() / "secret"
    if on_space():
        return fresh  # which nobody learns, so the Space has no owner
    try:
        return checked(stored(path, fresh), str(path))
    except OSError:
        return fresh  # an app that cannot write still samples


def stored(path: Path, fresh: str) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(".secret.lock")):  # two apps may start at once
        path.touch(0o600)
        path.chmod(0o600)  # a copy of the folder may have lost it
        if not path.stat().st_size:
            path.write_text(fresh)
        return path.read_text(errors="replace").strip()


def checked(secret: str, source: str) -> str:
    if not USABLE.fullmatch(secret):
        raise InputError(f"{source} should hold 16 or more characters: letters, digits or any of . ~ + / = - _")
    return secret


def welcome(url: str, secret: str) -> str:
    """The secret goes after #, which a browser puts in no request. Only one that the host cannot know is shown."""
    if on_space() or os.environ.get(VARIABLE, "").strip():
        return f"Legible is running at {url}\nIts owner adds #secret= and the value of {VARIABLE} to that address."
    return (
        f"Legible is running. Open it as its owner, and keep this address to yourself:\n\n    {url}#secret={secret}\n"
    )
