"""What each `legible` command does."""

import io
import json
import runpy
import shlex
import signal
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from diffusers.utils.logging import disable_progress_bar
from rich.console import Console
from rich.table import Column, Table
from tqdm.auto import tqdm

from pipeline import evaluation
from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.errors import InputError, explain
from pipeline.files import write_whole
from pipeline.frames import encode_picture
from pipeline.readers import tesseract
from pipeline.runs.execute import execute
from pipeline.runs.run import Run, new_id
from pipeline.runs.shelf import local_shelf
from pipeline.sheets import sheet
from pipeline.training import pretrain as pretraining
from pipeline.training.finetune import Progress
from pipeline.training.rewards import Scorer

MAX_SHEET = 2500

disable_progress_bar()  # a checkpoint loads in milliseconds


def app(args: Namespace) -> None:
    from pipeline.ui.server import serve

    serve(args.host, args.port, args.share, args.checkpoint)


def sample(args: Namespace) -> None:
    out, settings = args.out, args.settings
    kind = out.suffix.lower()
    if kind not in (".png", ".npz"):
        raise InputError(f"--out must end in .png or .npz, unlike {out}")
    if kind == ".png" and len(settings.labels) > MAX_SHEET:
        raise InputError(f"A sheet holds at most {MAX_SHEET} samples, not {len(settings.labels)}; write a .npz")
    if out.exists():
        raise InputError(f"{out} already exists; choose another --out")
    pipe = DigitPipeline.from_pretrained(args.checkpoint)
    out.parent.mkdir(parents=True, exist_ok=True)
    if kind == ".png":
        write_whole(out, encode_picture(sheet(evaluation.sample_and_read(pipe, settings))))
        if not tesseract.executable():
            print(tesseract.INSTALL_HELP, file=sys.stderr)
    else:
        arrays = io.BytesIO()
        np.savez(arrays, images=pipe.sample(settings).numpy(), labels=settings.labels)
        write_whole(out, arrays.getvalue())
    print(f"Wrote {len(settings.labels)} samples to {out}")


def finetune(args: Namespace) -> None:
    named = {role: spec for role in ("reward", "objective") if (spec := getattr(args, role))}
    plugins = {role: load_plugin(spec) for role, spec in named.items()}
    if args.resume:
        run = Run(args.resume)
        if differing := sorted(set(named) ^ set(stored := run.stored().plugins)):
            role = differing[0]
            needs = f"used --{role} {stored[role]}; pass it again" if role in stored else f"used no --{role}"
            raise InputError(f"{run.folder} {needs}")
        lock = run.reopen()
    else:
        config = args.settings.with_own_reward() if args.reward else args.settings
        Scorer(config, plugins.get("reward"))  # refuses a reward that cannot work, before anything is written
        id, origin = new_id(), "base" if args.checkpoint is None else args.checkpoint
        run = Run(args.out) if args.out else local_shelf().place(id)
        lock = run.create(id, DigitPipeline.from_pretrained(origin), config, origin, args.name or "", named)
    try:
        local_shelf().point_to(run)
        with stopping_on_interrupt(run):
            train_with_bar(run, plugins)
    finally:
        lock.release()
    if verdict := run.verdict():
        print_table(["", "before", "after"], verdict.rows)
        print(f"On {verdict.after.report.count} fresh samples. {verdict.summary}")
    print(f"Saved {run.latest()['iteration']} iterations in {run.folder}")
    if run.stored().status == "stopped":
        again = [word for role, spec in named.items() for word in (f"--{role}", spec)]
        print("Stopped. To go on:", shlex.join(["legible", "finetune", "--resume", str(run.folder), *again]))


def train_with_bar(run: Run, plugins: dict[str, Any]) -> None:
    config = run.stored().config
    with tqdm(total=1, bar_format="{percentage:3.0f}%|{bar}| {desc}", disable=None) as bar:

        def show(progress: Progress) -> None:
            shown = {name: progress.metrics[name] for name in ("reward", "read", "variety") if name in progress.metrics}
            figures = "".join(f", {name} {value:.2f}" for name, value in shown.items())
            bar.n = min(1, config.share_done(progress.iteration, progress.seconds))
            bar.set_description_str(f"{progress.seconds:.0f} s, iteration {progress.iteration}{figures}")

        execute(run, **plugins, on_progress=show)


@contextmanager
def stopping_on_interrupt(run: Run) -> Iterator[None]:
    """The first Ctrl-C is Stop, and a second one quits."""

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, previous)
        run.request_stop()

    previous = signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def load_plugin(spec: str) -> Any:
    file, _, name = spec.rpartition(":")
    if not Path(file).expanduser().is_file():
        raise InputError(f"'{spec}' should be an existing file and a name in it, like rewards.py:centred")
    try:
        names = runpy.run_path(str(Path(file).expanduser()))
    except Exception as error:
        raise InputError(f"{file} failed to load: {explain(error)}") from error
    if not callable(names.get(name)):
        raise InputError(f"{file} defines no function or class called '{name}'")
    return names[name]


def evaluate(args: Namespace) -> None:
    pipes = {name: DigitPipeline.from_pretrained(name) for name in args.checkpoints}
    reports = {name: evaluation.evaluate(pipe, args.settings) for name, pipe in pipes.items()}
    real = evaluation.evaluate_real(args.settings)
    versions = {"tesseract": tesseract.version(), "real_tesseract": evaluation.reference().tesseract_version}
    if args.json:
        results = {"checkpoints": {name: asdict(report) for name, report in reports.items()}, "real": asdict(real)}
        print(json.dumps({**results, "settings": args.settings.model_dump(), **versions}, indent=2))
        return
    columns = [{"samples": str(r.count), **r.rows(evaluation.FIGURES)} for r in (*reports.values(), real)]
    print_table(["", *reports, "real digits"], ([row, *(column[row] for column in columns)] for row in columns[0]))
    print(
        "read: share that Tesseract {tesseract} reads (real digits: {real_tesseract}), with a 95% interval.".format(
            **versions
        )
    )
    print(*(f"{name}: {meaning}" for name, meaning in evaluation.FIGURES.items()), sep="\n")


def pretrain(args: Namespace) -> None:
    if args.resume:
        pretraining.resume_pretraining(args.resume, args.data)
    else:
        pretraining.pretrain(args.settings, args.out, args.data)
    print(f"Saved the pipeline and its classifiers in {args.resume or args.out}")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*(Column(title, overflow="fold") for title in header), box=None)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False, emoji=False).print(table)
