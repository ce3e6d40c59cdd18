"""Whose a visitor's run is, and the key that lets others look at it."""

import hashlib
import json
import secrets
from contextlib import suppress
from dataclasses import dataclass

from pipeline.runs.run import Run
from pipeline.system.files import write_json

ACCESS = ".access.json"
KEY_LENGTH = 24


@dataclass(frozen=True)
class Access:
    owner: str  # a hash of the visitor's token
    share_key: str

    @classmethod
    def grant(cls, run: Run, token: str) -> None:
        write_json(run.folder / ACCESS, vars(cls(digest(token), secrets.token_hex(KEY_LENGTH // 2))))

    @classmethod
    def of(cls, run: Run) -> "Access | None":
        with suppress(FileNotFoundError):
            return cls(**json.loads((run.folder / ACCESS).read_bytes()))
        return None

    def is_owner(self, token: str) -> bool:
        return same(self.owner, digest(token))


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def same(a: str, b: str) -> bool:
    """In a time that says nothing about either."""
    return secrets.compare_digest(digest(a), digest(b))
