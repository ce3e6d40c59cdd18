"""`legible finetune`: train a run in this process, or in each that `accelerate launch` started."""

import shlex
import signal
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import BaseFileLock
from tqdm.auto import tqdm

from pipeline.commands.plugins import load_plugin
from pipeline.commands.tables import print_table
from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.errors import InputError
from pipeline.runs.execute import training
from pipeline.runs.run import START, Run, new_id
from pipeline.runs.shelf import local_shelf
from pipeline.training.finetune import finetune
from pipeline.training.ranks import Ranks
from pipeline.training.scoring import Scorer
from pipeline.training.tracking import check_tracker, tracking


def main(args: Namespace) -> None:
    check_tracker(args.log_with)
    ranks = Ranks(args.device)
    named = {role: spec for role in ("reward", "objective") if (spec := getattr(args, role))}
    plugins = {role: load_plugin(spec) for role, spec in named.items()}
    args.checkpoint = "base" if args.checkpoint is None else args.checkpoint
    if not ranks.writes:
        return assist(args, plugins)
    run, lock = reopen(args.resume, named, ranks.count) if args.resume else create(args, named, plugins, ranks.count)
    try:
        local_shelf().point_to(run)
        with stopping_on_interrupt(run):
            train(run, args, plugins)
    finally:
        lock.release()
    return summarise(run, named)


def create(args: Namespace, named: dict[str, str], plugins: dict[str, Any], processes: int) -> tuple[Run, BaseFileLock]:
    id, config = new_id(), args.settings.with_own_reward() if args.reward else args.settings
    Scorer(config, plugins.get("reward"))  # refuses a reward that cannot work, before anything is written
    run, start = Run(args.out) if args.out else local_shelf().place(id), DigitPipeline.from_pretrained(args.checkpoint)
    return run, run.create(id, start, config, args.checkpoint, args.name or "", named, processes)


def reopen(folder: Path, named: dict[str, str], processes: int) -> tuple[Run, BaseFileLock]:
    """The code that a run names is never imported, so the user passes it again."""
    run = Run(folder)
    stored = run.stored().plugins
    for role in sorted(set(named) ^ set(stored)):
        needs = f"used --{role} {stored[role]}; pass it again" if role in stored else f"used no --{role}"
        raise InputError(f"{folder} {needs}")
    return run, run.reopen(processes)


def train(run: Run, args: Namespace, plugins: dict[str, Any]) -> None:
    config = run.stored().config
    with (
        tracking(args.log_with, run.folder, config) as log,
        tqdm(total=1, bar_format="{percentage:3.0f}%|{bar}| {desc}", disable=None) as bar,
        closing(training(run, args.device, **plugins)) as loop,
    ):
        for progress in loop:
            metrics = progress.metrics
            log(metrics, progress.iteration)
            figures = "".join(
                f", {name} {metrics[name]:.2f}" for name in ("reward", "read", "variety") if name in metrics
            )
            bar.n = min(1, config.share_done(progress.iteration, progress.seconds))
            bar.set_description_str(f"{progress.seconds:.0f} s, iteration {progress.iteration}{figures}")


def assist(args: Namespace, plugins: dict[str, Any]) -> None:
    """A rank that trains and writes nothing. It stops when the first rank does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    start = args.resume / START if args.resume else args.checkpoint
    config = Run(args.resume).stored().config if args.resume else args.settings
    pipe = DigitPipeline.from_pretrained(start)
    for _ in finetune(pipe, config, **plugins, out=args.resume, resume=True, device=args.device):
        pass


def summarise(run: Run, named: dict[str, str]) -> None:
    if verdict := run.verdict():
        print_table(["", "before", "after"], verdict.rows)
        print(f"On {verdict.after.report.count} fresh samples. {verdict.summary}")
    print(f"Saved {run.latest()['iteration']} iterations in {run.folder}")
    if run.stored().status == "stopped":
        again = [word for role, spec in named.items() for word in (f"--{role}", spec)]
        print("Stopped. To go on:", shlex.join(["legible", "finetune", "--resume", str(run.folder), *again]))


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
