"""The process that trains the app's runs: a folder comes in on each line, and a line goes out when it is over."""

import json
import os
import queue
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path

from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.errors import EXPECTED, explain
from pipeline.runs.execute import execute
from pipeline.runs.run import Run
from pipeline.settings import FinetuneConfig
from pipeline.training.finetune import finetune


def listen(folders: queue.SimpleQueue[Path]) -> None:
    for line in sys.stdin:
        folders.put(Path(json.loads(line)))
    os._exit(0)  # the app is gone, and its lock on the run with it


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
    folders: queue.SimpleQueue[Path] = queue.SimpleQueue()
    threading.Thread(target=listen, args=(folders,), daemon=True).start()
    warm_up(device)
    while True:
        problem = ""
        try:
            execute(Run(folders.get()), device)
        except Exception as error:
            problem = explain(error)
            if not isinstance(error, EXPECTED):
                traceback.print_exc()
        print(json.dumps(problem), file=replies, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
