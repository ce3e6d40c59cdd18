"""The process that trains the app's runs: a folder comes in on each line, and a line goes out when it is over."""

import json
import queue
import sys
import threading
import traceback
from contextlib import closing, suppress
from pathlib import Path

from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.errors import EXPECTED, explain
from pipeline.runs.execute import training
from pipeline.runs.run import Run
from pipeline.settings import FinetuneConfig
from pipeline.training.finetune import finetune


def listen(folders: queue.SimpleQueue[Path | None], orphaned: threading.Event) -> None:
    for line in sys.stdin:
        folders.put(Path(json.loads(line)))
    orphaned.set()  # the app is gone, and its lock on the run with it
    folders.put(None)


def warm_up(device: str) -> None:
    """Pay for lazy imports and Tesseract's start before anyone clicks."""
    with suppress(*EXPECTED):
        list(
            finetune(
                DigitPipeline.from_pretrained("base"),
                FinetuneConfig(iterations=1, groups=2, group_size=4),
                device=device,
            )
        )


def main(device: str) -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    folders: queue.SimpleQueue[Path | None] = queue.SimpleQueue()
    orphaned = threading.Event()
    threading.Thread(target=listen, args=(folders, orphaned), daemon=True).start()
    warm_up(device)
    while (folder := folders.get()) and not orphaned.is_set():
        problem = ""
        try:
            with closing(training(Run(folder), device)) as loop:
                if any(orphaned.is_set() for _ in loop):
                    return
        except Exception as error:
            problem = explain(error)
            if not isinstance(error, EXPECTED):
                traceback.print_exc()
        print(json.dumps(problem), file=replies, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
