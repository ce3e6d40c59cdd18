"""The page with much behind it: 200 runs in the list, and an hour of metrics in the plot."""

import json
import os
import shutil
from pathlib import Path

from benchmarks.harness import serving
from benchmarks.timing import Rows, median_seconds, ms, wait_for_quiet
from pipeline import FinetuneConfig, LegiblePipeline
from pipeline.runs.execute import training
from pipeline.runs.run import METRICS, new_id
from pipeline.runs.store import local_store

HOUR = 15_000  # iterations


def measure(home: Path) -> Rows:
    store, id = local_store(), new_id()
    run = store.place(id)
    run.create(id, LegiblePipeline.from_pretrained("base"), FinetuneConfig(digits=5, iterations=10), "base").release()
    list(training(run))
    with serving(home) as app:
        wait_for_quiet()

        def seconds(route: str, **query: object) -> float:
            return median_seconds(lambda _: app.call("GET", route, **query).raise_for_status())

        one, short = seconds("checkpoints"), seconds("watch", run=id, detail=1)
        for other in (new_id() for _ in range(199)):
            shutil.copytree(run.folder, store.place(other).folder, copy_function=os.link)
            store.place(other).write(run.stored().model_copy(update={"id": other}))
        yield "The list of runs, with 1; 200", f"{ms(one)}; {ms(seconds('checkpoints'))}", ""

        rows = run.metrics()
        lines = (
            json.dumps(rows[i % len(rows)] | {"iteration": i + 1, "seconds": 3600 * i / HOUR}) for i in range(HOUR)
        )
        (run.folder / METRICS).write_text("".join(f"{line}\n" for line in lines))
        long = seconds("watch", run=id, detail=1)
        yield "The Studio's plots, of 10 iterations; of an hour's", f"{ms(short)}; {ms(long)}", ""
