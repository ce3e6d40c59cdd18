"""A run on disk: a pipeline folder that also records how it was made. docs/formats.md lists the files."""

import json
import math
import secrets
import shlex
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import BaseModel, TypeAdapter

from pipeline import __version__
from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.errors import EXPECTED, InputError
from pipeline.files import claim_folder, write_whole
from pipeline.locations import SHIPPED
from pipeline.readers import tesseract
from pipeline.settings import FinetuneConfig, flag, format_digits
from pipeline.training.finetune import prepare_output
from pipeline.training.verdict import Verdict
from pipeline.weights import reading

FORMAT = 1
RECORD, METRICS, GROUP, VERDICT = "run.json", "metrics.jsonl", "group.json", "verdict.json"
START, SNAPSHOTS, LOCK, STOP = "start", "snapshots", ".lock", ".stop"
MAX_NAME = 80
TAIL_BYTES = 2**16  # far more than two rows of metrics

Status = Literal["queued", "running", "stopped", "interrupted", "failed", "finished"]
ACTIVE = ("queued", "running")
RESUMABLE = ("stopped", "interrupted", "failed")
VERDICT_JSON = TypeAdapter(Verdict)

_probing = threading.Lock()


class Record(BaseModel):
    format: int = FORMAT
    id: str
    name: str
    created: float
    origin: str  # what the starting checkpoint was called
    config: FinetuneConfig
    plugins: dict[str, str]  # the user's reward and objective, only ever shown
    versions: dict[str, str | None]
    processes: int = 1  # each collects its own groups
    status: Status = "queued"
    message: str = ""


def new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}"


@dataclass(frozen=True)
class Run:
    folder: Path

    def create(
        self,
        id: str,
        start: DigitPipeline,
        config: FinetuneConfig,
        origin: str,
        name: str = "",
        plugins: dict[str, str] | None = None,
        processes: int = 1,
    ) -> BaseFileLock:
        """Write a queued run, and return the lock that keeps it so."""
        name = " ".join(name.split()) or f"Digits {format_digits(config.digits)}, {time.strftime('%H:%M:%S')}"
        if len(name) > MAX_NAME:
            raise InputError(f"A run's name can have {MAX_NAME} characters, and this has {len(name)}")
        libraries = {library: version(library) for library in ("torch", "diffusers", "accelerate")}
        versions = {"legible": __version__, **libraries, "tesseract": tesseract.version()}
        record = Record(
            id=id,
            name=name,
            created=time.time(),
            origin=origin,
            config=config,
            plugins=plugins or {},
            versions=versions,
            processes=processes,
        )
        claim_folder(self.folder)
        lock = self.lock()
        # The run keeps its own reference model, so it outlives the checkpoint that it came from.
        start.save_pretrained(self.folder / START)
        prepare_output(start, self.folder)
        (self.folder / SNAPSHOTS).mkdir()
        (self.folder / METRICS).touch()
        self.write(record)
        return lock

    def reopen(self, processes: int = 1) -> BaseFileLock:
        """Queue it again, and return the lock that keeps it so."""
        record = self.stored()
        if record.processes != processes:
            raise InputError(f"That run trained in {record.processes} processes, and cannot go on in {processes}")
        if record.status == "finished":
            raise InputError("That run has finished. To train it further, start a new run from it")
        lock = self.lock()
        (self.folder / STOP).unlink(missing_ok=True)
        self.mark("queued")
        return lock

    def lock(self, timeout: float = 0.3) -> BaseFileLock:
        """Held by whoever is responsible for the run. The system frees it if they die."""
        lock = FileLock(self.folder / LOCK, timeout, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise InputError("That run is still going") from None
        return lock

    def busy(self) -> bool:
        with _probing:  # or two probes would take each other for the run
            try:
                self.lock(timeout=0).release()
            except InputError:
                return True
            return False

    def stored(self) -> Record:
        path = self.folder / RECORD
        if not path.is_file():
            raise InputError(f"{self.folder} is not a run: it has no {RECORD}")
        with reading(path):
            fields = dict(json.loads(path.read_bytes()))
            if (found := fields.get("format")) != FORMAT:
                raise InputError(f"{self.folder} has format {found!r} and this version reads {FORMAT}; upgrade Legible")
            return Record(**fields)

    def record(self) -> Record:
        """As stored, except that a run which nobody holds any more is interrupted."""
        record = self.stored()
        if record.status in ACTIVE and not self.busy() and (record := self.stored()).status in ACTIVE:
            record.status, record.message = "interrupted", "Its process ended before it did."
        return record

    def write(self, record: Record) -> None:
        write_whole(self.folder / RECORD, record.model_dump_json(indent=2).encode() + b"\n")

    def mark(self, status: Status, message: str = "") -> None:
        self.write(self.stored().model_copy(update={"status": status, "message": message}))

    def interrupt(self, cause: str) -> None:
        """Record why an active run ended. If even that fails, `record` still shows it as interrupted."""
        with suppress(*EXPECTED):
            if self.stored().status in ACTIVE:
                self.mark("interrupted", cause)

    def request_stop(self) -> None:
        (self.folder / STOP).touch()

    def stop_requested(self) -> bool:
        return (self.folder / STOP).exists()

    def metrics(self, limit: int | None = None) -> list[dict[str, float]]:
        """A row for each iteration, or at most `limit` evenly spaced rows that end with the last."""
        lines = (self.folder / METRICS).read_bytes().split(b"\n")[:-1]  # the rest is still being written
        stride = max(1, math.ceil(len(lines) / limit)) if limit else 1
        with reading(self.folder / METRICS):
            return [json.loads(line) for line in lines[::-stride][::-1]]

    def latest(self) -> dict[str, float]:
        """The last row, from the file's end: the page asks for it often, however long the run."""
        with reading(path := self.folder / METRICS), path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - TAIL_BYTES))
            lines = file.read().split(b"\n")[:-1]
            return json.loads(lines[-1]) if lines else {"iteration": 0, "seconds": 0.0}

    def group(self) -> dict[str, Any] | None:
        return json.loads(path.read_bytes()) if (path := self.folder / GROUP).exists() else None

    def snapshot_files(self) -> list[Path]:
        return sorted((self.folder / SNAPSHOTS).glob("[0-9]*.json"))

    def snapshots(self, since: int = 0) -> list[dict[str, Any]]:
        return [json.loads(path.read_bytes()) for path in self.snapshot_files() if int(path.stem) >= since]

    def verdict(self) -> Verdict | None:
        with reading(path := self.folder / VERDICT):
            return VERDICT_JSON.validate_json(path.read_bytes()) if path.exists() else None

    def command(self, shown_as: Path | None = None) -> str:
        """Repeats the iterations done so far. `shown_as` is where the reader has this folder."""
        record = self.stored()
        start = record.origin if record.origin in SHIPPED else str((shown_as or self.folder) / START)
        settings = record.config.model_dump(exclude={"seconds"})
        settings |= {"digits": format_digits(record.config.digits), "iterations": max(1, self.latest()["iteration"])}
        options = {"checkpoint": start, **settings, **record.plugins}
        launcher = f"accelerate launch --multi_gpu --num_processes {record.processes} -m pipeline".split()
        program = launcher if record.processes > 1 else ["legible"]
        return shlex.join([*program, "finetune", *(s for name in options for s in (flag(name), str(options[name])))])
