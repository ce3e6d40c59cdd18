"""The process that trains the app's runs: a folder comes in on each line, and a line goes out when it is over."""

import json
import os
import queue
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TextIO

from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.errors import EXPECTED, explain, is_expected
from pipeline.runs.execute import training
from pipeline.runs.finetune import finetune
from pipeline.runs.run import Run
from pipeline.settings.finetune import FinetuneConfig
from pipeline.system.processes import handling_stop_signals


def listen(folders: queue.SimpleQueue[Path | None], leave: Callable[[], None]) -> None:
    for line in sys.stdin:
        folders.put(Path(json.loads(line)))
    leave()  # the app is gone, and its lock on the run with it


def warm_up(device: str) -> None:
    """Pay for lazy imports and Tesseract's start before anyone clicks."""
    with suppress(*EXPECTED):
        list(
            finetune(
                LegiblePipeline.from_pretrained("base"),
                FinetuneConfig(iterations=1, groups=2, group_size=4),
                device=device,
            )
        )


def main(device: str) -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    folders: queue.SimpleQueue[Path | None] = queue.SimpleQueue()
    leaving = threading.Event()

    def leave(*_: object) -> None:
        """Saves the run, if there is one, and ends."""
        leaving.set()
        folders.put(None)

    threading.Thread(target=listen, args=(folders, leave), daemon=True).start()
    with handling_stop_signals(leave):
        warm_up(device)
        serve(folders, leaving, device, replies)


def serve(folders: queue.SimpleQueue[Path | None], leaving: threading.Event, device: str, replies: TextIO) -> None:
    while (folder := folders.get()) and not leaving.is_set():
        problem = ""
        try:
            with closing(training(Run(folder), device)) as loop:
                if any(leaving.is_set() for _ in loop):
                    return
        except Exception as error:
            problem = explain(error)
            if not is_expected(error):
                traceback.print_exc()
        with suppress(BrokenPipeError):  # the app has gone
            os.write(replies.fileno(), f"{json.dumps(problem)}\n".encode())
