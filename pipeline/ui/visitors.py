"""Who may see, start and stop what. A visitor names things only by the references handed out here."""

import hmac
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import BaseFileLock

from pipeline.diffusion.checkpoint import locate
from pipeline.errors import EXPECTED, InputError
from pipeline.rewards.scoring import Scorer
from pipeline.runs.queue import RunQueue
from pipeline.runs.run import ACTIVE, Record, Run, new_id
from pipeline.runs.store import RunStore, local_store, visitors_store
from pipeline.settings.finetune import FinetuneConfig
from pipeline.system.locations import CHECKPOINTS, SHIPPED, data_folder
from pipeline.ui.access import KEY_LENGTH, Access, same
from pipeline.ui.limits import GPU_QUOTA, LIMITS
from pipeline.ui.models import Model

MIN_TOKEN = 8


class Host:
    """What all visitors share."""

    def __init__(self, secret: str, device: str, checkpoints: Sequence[str] = ()) -> None:
        self.secret, self.device = secret, device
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

    def visitor(self, token: str) -> "Visitor":
        return Visitor(self, token, is_owner=same(token, self.secret))

    def shared(self, id: str) -> tuple[Run, str] | None:
        """Anyone's run, and the key that lets others look at it."""
        if (run := visitors_store().find(id)) and (access := Access.of(run)):
            return run, access.share_key
        if run := local_store().find(id):  # derived, so that nothing is written to a folder of the owner's
            return run, hmac.new(self.secret.encode(), id.encode(), "sha256").hexdigest()[:KEY_LENGTH]
        return None


@dataclass(frozen=True)
class Visitor:
    host: Host
    token: str = field(repr=False)
    is_owner: bool  # of the app

    @property
    def store(self) -> RunStore:
        return local_store() if self.is_owner else visitors_store()

    @property
    def default_seconds(self) -> float:
        return FinetuneConfig().seconds if self.is_owner else LIMITS.default_seconds

    def owns(self, run: Run) -> bool:
        """A visitor's run is theirs alone: with a link, even the app's owner only looks."""
        if run.folder.parent != visitors_store().folder:
            return self.is_owner
        return bool((access := Access.of(run)) and access.is_owner(self.token))

    def runs(self) -> dict[str, Record]:
        records = {}
        for id, run in self.store.runs().items():
            with suppress(*EXPECTED):  # one damaged run must not hide the others
                if self.owns(run):
                    records[id] = run.record()
        return records

    def run(self, reference: str) -> Run:
        """One's own run by its id, or anyone's by "id.key" from a shared link."""
        id, _, key = reference.partition(".")
        if (run := self.store.find(id)) and self.owns(run):
            return run
        if (shared := self.host.shared(id)) and same(key, shared[1]):
            return shared[0]
        raise InputError(f"There is no checkpoint or run called {reference!r:.60} here. It may have expired")

    def own_run(self, reference: str) -> Run:
        run = self.run(reference)
        if not self.owns(run):
            raise InputError("That run was shared with you to look at; only its owner can download, change or train it")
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
        if reference in self.host.offered:
            return reference
        id = self.without_key(reference)
        self.run(reference)  # only someone who can look at it gets its key
        return f"{id}.{shared[1]}" if (shared := self.host.shared(id)) else id

    def start(self, origin: str, config: FinetuneConfig, name: str) -> str:
        id = new_id()
        with self.host.admitting:
            self.check_limits(config, new=True)
            self.host.queue.submit(self.store.place(id), lambda: self.create(id, origin, config, name))
        return id

    def start_on_zerogpu(self, origin: str, config: FinetuneConfig, name: str) -> tuple[str, BaseFileLock]:
        """For a caller that will train the run itself, and then release the lock."""
        if config.iterations or config.seconds > GPU_QUOTA.seconds:
            raise InputError(f"A run here can last {GPU_QUOTA.seconds} s at most. {GPU_QUOTA.rule}")
        id = new_id()
        with self.host.admitting:
            self.check_limits(config, new=True)
            return id, self.create(id, origin, config, name)

    def create(self, id: str, origin: str, config: FinetuneConfig, name: str) -> BaseFileLock:
        if origin not in self.host.offered:
            self.own_run(origin)  # the new run would hold a copy of its weights
        Scorer(config)  # refuses a reward that cannot work, before anything is written
        run = self.store.place(id)
        try:
            lock = run.create(id, self.model(origin).pipe(), config, self.without_key(origin), name)
            if not self.is_owner:
                Access.grant(run, self.token)
        except BaseException:
            self.store.delete(id)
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
            self.store.delete(self.without_key(reference))

    def check_limits(self, config: FinetuneConfig, new: bool) -> None:
        if self.is_owner:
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
        if new and self.store.size() >= LIMITS.disk_bytes:
            raise InputError("This server's space for runs is full until some expire")

    def redact(self, message: str) -> str:
        return message if self.is_owner else message.replace(str(data_folder()), "…")
