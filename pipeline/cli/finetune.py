"""`legible finetune`: train a run in this process, or in each that `accelerate launch` started."""

from argparse import Namespace
from contextlib import closing
from typing import Any

from filelock import BaseFileLock
from tqdm.auto import tqdm

from pipeline.cli.plugins import load_plugin
from pipeline.cli.tables import print_table
from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.learning.ranks import Ranks
from pipeline.learning.tracking import check_tracker, tracking
from pipeline.rewards.picks import Picks
from pipeline.rewards.scoring import Scorer
from pipeline.runs.execute import has_only_verdict_left, own_reward, resumed_trainer, settings_for, training
from pipeline.runs.run import Run, new_id
from pipeline.runs.store import local_store
from pipeline.settings.base import command_line
from pipeline.system.processes import stopping_on_signal
from pipeline.training.loop import Trainer


def main(args: Namespace) -> None:
    check_tracker(args.log_with)
    ranks = Ranks(args.device)
    named = {role: spec for role in ("reward", "objective") if (spec := getattr(args, role))}
    plugins = {role: load_plugin(spec) for role, spec in named.items()}
    args.checkpoint = "base" if args.checkpoint is None else args.checkpoint
    args.picks = args.picks and Picks.load(args.picks)
    if not ranks.writes:
        return assist(args, plugins, ranks)
    if args.resume:  # the code that a run names is never imported, so the user passes it again
        run, lock = Run(args.resume), Run(args.resume).reopen(ranks.count, named)
    else:
        run, lock = create(args, named, plugins, ranks.count)
    try:
        local_store().point_to(run)
        train(run, args, plugins)
    finally:
        lock.release()
    return summarise(run, named)


def create(args: Namespace, named: dict[str, str], plugins: dict[str, Any], processes: int) -> tuple[Run, BaseFileLock]:
    id, start = new_id(), LegiblePipeline.from_pretrained(args.checkpoint)
    reward = own_reward(plugins.get("reward"), args.picks, start)
    config = settings_for(args.settings, reward, args.picks, start)
    Scorer(config, start, reward)  # refuses a reward that cannot work, before anything is written
    run = Run(args.out) if args.out else local_store().place(id)
    return run, run.create(id, start, config, args.checkpoint, args.name or "", named, processes, args.picks)


def train(run: Run, args: Namespace, plugins: dict[str, Any]) -> None:
    config = run.stored().config
    with (
        stopping_on_signal() as signalled,
        tracking(args.log_with, run.folder, config) as log,
        tqdm(total=1, bar_format="{percentage:3.0f}%|{bar}| {desc}", disable=None) as bar,
        closing(training(run, args.device, **plugins, should_stop=signalled)) as loop,
    ):
        for progress in loop:
            metrics = progress.metrics
            log(metrics, progress.iteration)
            figures = "".join(
                f", {name} {metrics[name]:.2f}" for name in ("reward", "read", "variety") if name in metrics
            )
            bar.n = min(1, config.share_done(progress.iteration, progress.seconds))
            bar.set_description_str(f"{progress.seconds:.0f} s, iteration {progress.iteration}{figures}")


def assist(args: Namespace, plugins: dict[str, Any], ranks: Ranks) -> None:
    """A rank that trains and writes nothing. All ranks stop when one does."""
    reward, objective = plugins.get("reward"), plugins.get("objective")
    if args.resume:
        if has_only_verdict_left(Run(args.resume)):
            return
        trainer = resumed_trainer(Run(args.resume), ranks, reward, objective)
    else:
        start = LegiblePipeline.from_pretrained(args.checkpoint)
        config = settings_for(args.settings, reward, args.picks, start)
        trainer = Trainer(start, config, own_reward(reward, args.picks, start), objective, ranks)
    with stopping_on_signal() as signalled:
        for _ in trainer.run(None, signalled):
            pass


def summarise(run: Run, named: dict[str, str]) -> None:
    if verdict := run.verdict():
        print_table(["", "before", "after"], verdict.rows)
        print(verdict.changes, verdict.summary, verdict.conditions, sep="\n")
    print(f"Saved {run.latest()['iteration']} iterations in {run.folder}")
    if run.stored().status == "stopped":
        print("Stopped. To go on:", command_line("legible finetune", {"resume": run.folder, **named}))
