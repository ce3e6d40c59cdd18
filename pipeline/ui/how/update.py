"""One real GRPO update on request. A process of its own makes it, and the weights are then thrown away.

The server cannot: on ZeroGPU, no fork of a process that has run a backward pass can train.
"""

import json
import subprocess
import threading
from contextlib import suppress
from functools import partial
from typing import Any

from pipeline.errors import TrainingError
from pipeline.system.workers import start_worker
from pipeline.ui.costs import can_be_measured, step_cost
from pipeline.ui.forms import run_from
from pipeline.ui.how.lesson import lesson
from pipeline.ui.jobs import Jobs, Priority
from pipeline.ui.limits import LIMITS
from pipeline.ui.web import Call, Index, NamedModel
from pipeline.ui.wording import label_of

IDLE_SECONDS = 300  # after which the process ends, and gives back its memory
MOST_WAITING, MOST_KEPT = 16, 64
REWARDED = {"ocr": "being read by Tesseract", "classifier": "a classifier’s belief", "jpeg": "making a small JPEG"}


class UpdateProcess:
    def __init__(self) -> None:
        self.process: subprocess.Popen[str] | None = None
        self.in_use, self.idle = threading.Lock(), threading.Timer(IDLE_SECONDS, self.end)

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        with self.in_use:
            self.idle.cancel()
            if self.process is None or self.process.poll() is not None:
                self.process = start_worker("pipeline.ui.how.update_worker")
            with suppress(BrokenPipeError):
                print(json.dumps(request), file=self.process.stdin, flush=True)
            line = self.process.stdout and self.process.stdout.readline()
            self.idle = threading.Timer(IDLE_SECONDS, self.end)
            self.idle.daemon = True
            self.idle.start()
        reply = json.loads(line) if line else {"error": "The process that makes the update died"}
        if "error" in reply:
            raise TrainingError(reply["error"])
        return reply

    def end(self) -> None:
        with self.in_use:
            if self.process:
                self.process.communicate("\n")  # closing its input is not enough, as a fork may hold that open
                self.process = None


# A queue of its own, so that updates take one core at most and the galleries never wait behind them.
PROCESS, JOBS = UpdateProcess(), Jobs(1, MOST_WAITING, MOST_KEPT)


async def update(call: Call, model: NamedModel, label: Index) -> dict[str, Any]:
    """The first iteration of a run on one class, with the default settings."""
    info, settings = model.info, lesson(call, model, label)
    config = run_from({"classes": settings.chosen, "seed": settings.seed}, info, LIMITS.default_seconds)
    if info.foreign or not can_be_measured(info) or config.transitions * step_cost(info) > LIMITS.transitions:
        return {"missing": "This model is too large to update while you wait. The Studio shows a group from each run."}
    request = {"checkpoint": str(model.folder.resolve()), "config": config.model_dump()}
    reply = await JOBS.result((model, config), partial(PROCESS.ask, request), Priority.SOON)
    return reply | {"rewarded": " and ".join(REWARDED.get(name, label_of(name)) for name in config.reward_weights)}
