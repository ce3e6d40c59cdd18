"""Runs wait their turn here for the one worker process."""

import json
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress

from filelock import BaseFileLock

from pipeline.errors import InputError
from pipeline.runs.run import ACTIVE, Run
from pipeline.system.workers import start_worker

CAPACITY = 32
OVERHEAD_SECONDS = 3  # loading, and the verdict
SECONDS_PER_ITERATION = 0.5  # assumed until a run has done one


class RunQueue:
    def __init__(self, device: str) -> None:
        self.device = device
        self.held: dict[Run, BaseFileLock] = {}  # in order; the first is with the worker
        self.problems: dict[Run, str] = {}  # kept here too, as a full disk cannot record that it is full
        self.changed = threading.Condition()
        self.worker: subprocess.Popen[str] | None = None
        threading.Thread(target=self.serve, daemon=True).start()

    def submit(self, run: Run, claim: Callable[[], BaseFileLock]) -> None:
        """`claim` writes the run as queued, and is called only if there is room."""
        with self.changed:
            if len(self.held) >= CAPACITY:
                raise InputError(f"The queue is full, at {CAPACITY} runs. Try again in a minute")
            self.held[run] = claim()
            self.problems.pop(run, None)
            self.changed.notify()

    def stop(self, run: Run) -> None:
        with self.changed:
            if self.ahead_of(run):
                try:
                    run.mark("stopped")
                finally:
                    self.held.pop(run).release()
            elif run.record().status in ACTIVE:
                run.request_stop()

    def ahead_of(self, run: Run) -> list[Run]:
        runs = list(self.held)
        return runs[: runs.index(run)] if run in runs else []

    def expected_wait(self, run: Run) -> float:
        return sum(seconds_left(other) + OVERHEAD_SECONDS for other in self.ahead_of(run))

    def warm_worker(self) -> subprocess.Popen[str]:
        with self.changed:
            if self.worker is None or self.worker.poll() is not None:
                self.worker = start_worker("pipeline.runs.worker", self.device)
            return self.worker

    def serve(self) -> None:
        while True:
            with self.changed:
                self.changed.wait_for(lambda: self.held)
                run = next(iter(self.held))
            problem = self.train(run)
            with self.changed:
                if problem:
                    self.problems[run] = problem
                self.held.pop(run).release()

    def train(self, run: Run) -> str:
        with suppress(OSError):
            worker = self.warm_worker()
            print(json.dumps(str(run.folder)), file=worker.stdin, flush=True)
            if worker.stdout and (reply := worker.stdout.readline()):
                return json.loads(reply)
            worker.wait()
        problem = "The worker process died."
        run.interrupt(problem)
        return problem


def seconds_left(run: Run) -> float:
    record, latest = run.stored(), run.latest()
    if record.status not in ACTIVE:
        return 0
    if record.config.iterations is None:
        return max(0.0, record.config.seconds - latest["seconds"])
    pace = latest["seconds"] / latest["iteration"] if latest["iteration"] else SECONDS_PER_ITERATION
    return (record.config.iterations - latest["iteration"]) * pace
