"""Who may see, start and stop what. A visitor names things only by the references handed out here."""

import ipaddress
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from filelock import BaseFileLock

from pipeline.diffusion.checkpoint import locate
from pipeline.errors import EXPECTED, InputError
from pipeline.locations import CHECKPOINTS, SHIPPED, data_folder
from pipeline.runs.queue import RunQueue
from pipeline.runs.run import ACTIVE, Record, Run, new_id
from pipeline.runs.shelf import Access, Shelf, local_shelf, visitors_shelf
from pipeline.settings import FinetuneConfig
from pipeline.training.scoring import Scorer
from pipeline.ui.models import Model

MIN_TOKEN = 8
PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


@dataclass(frozen=True)
class Limits:
    """On everyone but the person at the machine."""

    default_seconds: int = 20
    seconds: int = 120
    replay_seconds: int = 30  # for the original recipe, whose buffer adds 38 MB to the run in each iteration
    transitions: int = 4096  # in one iteration, which the clock cannot cut short
    runs_kept: int = 10
    hours_kept: int = 24
    disk_bytes: int = 4 * 10**9  # for all visitors together


LIMITS = Limits()


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host == "localhost"


class Host:
    """What all visitors share."""

    def __init__(self, public: bool, device: str, checkpoints: Sequence[str] = ()) -> None:
        self.public, self.device = public, device
        self.queue, self.admitting = RunQueue(device), threading.Lock()
        self.offered = {name: CHECKPOINTS / name for name in SHIPPED}
        for checkpoint in checkpoints:
            folder = locate(checkpoint).resolve()
            name = folder.name if Path(checkpoint).exists() else checkpoint
            if folder not in self.offered.values():
                self.offered[f"{name} ({len(self.offered)})" if name in self.offered else name] = folder
        for name in self.offered:
            self.model(name).pipe()  # a bad one stops the server now, not a visitor later

    def model(self, name: str) -> Model:
        return Model.at(name, self.offered[name], self.device)

    def visitor(self, headers: Mapping[str, str], token: str) -> "Visitor":
        """A proxy or tunnel in front of a loopback server brings strangers too."""
        direct = is_loopback(urlsplit(f"//{headers.get('host', '')}").hostname or "")
        local = direct and not self.public and not any(header in headers for header in PROXY_HEADERS)
        return Visitor(self, token, local)


@dataclass(frozen=True)
class Visitor:
    host: Host
    token: str
    local: bool

    @property
    def shelf(self) -> Shelf:
        return local_shelf() if self.local else visitors_shelf()

    def owns(self, run: Run) -> bool:
        return self.local or bool((access := Access.of(run)) and access.is_owner(self.token))

    def runs(self) -> dict[str, Record]:
        records = {}
        for id, run in self.shelf.runs().items():
            with suppress(*EXPECTED):  # one damaged run must not hide the others
                if self.owns(run):
                    records[id] = run.record()
        return records

    def run(self, reference: str) -> Run:
        """One's own run by its id, or anyone's by "id.key" from a shared link."""
        id, _, key = reference.partition(".")
        if (run := self.shelf.find(id)) and self.owns(run):
            return run
        if (run := visitors_shelf().find(id)) and (access := Access.of(run)) and access.is_share_key(key):
            return run
        raise InputError(f"There is no checkpoint or run called {reference!r:.60} here. It may have expired")

    def own_run(self, reference: str) -> Run:
        run = self.run(reference)
        if not self.owns(run):
            raise InputError("That run was shared with you to look at; only its owner can do this")
        return run

    def model(self, reference: str) -> Model:
        if reference in self.host.offered:
            return self.host.model(reference)
        run = self.run(reference)
        return Model.at(run.stored().name, run.folder, self.host.device)

    def without_key(self, reference: str) -> str:
        return reference if reference in self.host.offered else reference.partition(".")[0]

    def shareable(self, reference: str) -> str:
        """A reference that also works for others."""
        if reference in self.host.offered or not (access := Access.of(self.run(reference))):
            return reference
        return f"{self.without_key(reference)}.{access.share_key}"

    def start(self, origin: str, config: FinetuneConfig, name: str) -> str:
        id = new_id()
        with self.host.admitting:
            self.check_limits(config, new=True)
            self.host.queue.submit(self.shelf.place(id), lambda: self.create(id, origin, config, name))
        return id

    def start_unqueued(self, origin: str, config: FinetuneConfig, name: str) -> tuple[str, BaseFileLock]:
        """For a caller that will train the run itself, and then release the lock."""
        id = new_id()
        with self.host.admitting:
            self.check_limits(config, new=True)
            return id, self.create(id, origin, config, name)

    def create(self, id: str, origin: str, config: FinetuneConfig, name: str) -> BaseFileLock:
        Scorer(config)  # refuses a reward that cannot work, before anything is written
        run = self.shelf.place(id)
        try:
            lock = run.create(id, self.model(origin).pipe(), config, self.without_key(origin), name)
            if not self.local:
                Access.grant(run, self.token)
        except BaseException:
            self.shelf.delete(id)
            raise
        return lock

    def resume(self, reference: str) -> None:
        run = self.own_run(reference)
        record = run.stored()
        if record.plugins:
            raise InputError("This run used your own code, which the page never runs. Use `legible finetune --resume`")
        with self.host.admitting:
            self.check_limits(record.config, new=False)
            self.host.queue.submit(run, run.reopen)

    def stop(self, reference: str) -> None:
        self.host.queue.stop(self.own_run(reference))

    def delete(self, reference: str) -> None:
        run = self.own_run(reference)
        with self.host.admitting:
            if run.busy():
                raise InputError("That run is still going. Stop it first")
            self.shelf.delete(self.without_key(reference))

    def check_limits(self, config: FinetuneConfig, new: bool) -> None:
        if self.local:
            return
        if len(self.token) < MIN_TOKEN:
            raise InputError(f"A token needs at least {MIN_TOKEN} characters")
        longest = LIMITS.replay_seconds if config.recipe == "original" else LIMITS.seconds
        if config.iterations or config.seconds > longest:
            raise InputError(f"On this server the length of such a run is given in seconds, {longest} at most")
        if config.transitions > LIMITS.transitions:
            raise InputError(f"On this server, groups × group size × steps can be {LIMITS.transitions} at most")
        records = self.runs().values()
        if any(record.status in ACTIVE for record in records):
            raise InputError("You already have a run going. Stop it, or wait for it to end")
        if new and len(records) >= LIMITS.runs_kept:
            raise InputError(f"You have {LIMITS.runs_kept} runs, the most this server keeps. Delete one in the Studio")
        if new and self.shelf.size() >= LIMITS.disk_bytes:
            raise InputError("This server's space for runs is full until some expire")

    def redact(self, message: str) -> str:
        return message if self.local else message.replace(str(data_folder()), "…")
