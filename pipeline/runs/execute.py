"""Consuming the fine-tune loop, and recording what it yields in a run's folder."""

import json
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress

import torch

from pipeline.diffusion import classifiers
from pipeline.diffusion.checkpoint import Checkpoint
from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.errors import EXPECTED, InputError, explain
from pipeline.evaluation.frames import Frame, gallery
from pipeline.evaluation.verdict import Verdict, verdict_settings
from pipeline.learning.ranks import Ranks
from pipeline.rewards.custom import RewardFunction
from pipeline.rewards.picks import Picks
from pipeline.rewards.scoring import Scorer
from pipeline.rewards.taste import Taste
from pipeline.runs import format_1
from pipeline.runs.run import GROUP, METRICS, SNAPSHOTS, VERDICT, VERDICT_JSON, Run
from pipeline.settings.finetune import FinetuneConfig
from pipeline.system.files import write_json, write_whole
from pipeline.system.weights import reading
from pipeline.training.loop import Progress, Trainer
from pipeline.training.objective import Batch, Objective, Task
from pipeline.training.saves import START, STATE_FILE, saved_state

SNAPSHOT_SECONDS = 3.0
SNAPSHOT_GROWTH = 0.08  # later ones lie further apart, so that a day's run keeps about a hundred
SNAPSHOT_SHARE = 0.05  # of the time at most, for a model that is slow to sample
GROUP_SHOWN = 16


def training(
    run: Run,
    device: str = "auto",
    reward: RewardFunction | None = None,
    objective: Callable[[Task], Objective] | None = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> Generator[Progress, None, None]:
    """Take a queued run, whose lock the caller holds, from its last save to its verdict. Closing this saves it."""
    with recording_failure(run):
        ranks = Ranks(device)
        if has_only_verdict_left(run):
            run.mark("finished")
        else:
            trainer = resumed_trainer(run, ranks, reward, objective)
            yield from train(run, trainer, should_stop)
        if run.stored().status == "finished":
            (run.folder / STATE_FILE).unlink(missing_ok=True)
        write_whole(run.folder / VERDICT, VERDICT_JSON.dump_json(judge(run, ranks.device, reward), indent=2))


def has_only_verdict_left(run: Run) -> bool:
    latest = run.latest()
    done = run.stored().config.share_done(int(latest["iteration"]), latest["seconds"])
    return done >= 1 and not (run.folder / STATE_FILE).exists()


@contextmanager
def recording_failure(run: Run) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        with suppress(*EXPECTED):  # on a full disk this fails too, and the run reads as interrupted
            run.mark("finished" if run.stored().status == "finished" else "failed", explain(error))
        raise


def settings_for(
    config: FinetuneConfig, reward: RewardFunction | None, picks: Picks | None, start: LegiblePipeline
) -> FinetuneConfig:
    """Fitted to the model, and to the user's own reward or picks."""
    if picks:
        config = config.with_picks(picks.labels.tolist(), start.info)
    return config.fitted(start.info, own_reward=reward is not None)


def own_reward(reward: RewardFunction | None, picks: Picks | None, pipe: LegiblePipeline) -> RewardFunction | None:
    if picks and reward is not None:
        raise InputError("A run learns from picks or from a reward of your own, not from both")
    return Taste(picks, pipe.images) if picks else reward


def resumed_trainer(
    run: Run, ranks: Ranks, reward: RewardFunction | None, objective: Callable[[Task], Objective] | None
) -> Trainer:
    """All but the user's code comes from the folder, and nothing there is changed."""
    start = LegiblePipeline.from_pretrained(run.folder / START)
    start.classifiers = Checkpoint.open(run.folder).classifiers()
    if run.stored().classifiers not in (None, start.classifiers.checksum):
        raise InputError(f"{run.folder / classifiers.FOLDER} holds other classifiers than the run began with")
    trainer = Trainer(start, run.stored().config, own_reward(reward, run.picks(), start), objective, ranks)
    trainer.task.scorer.labelled = run.stored().picks != "game"  # someone is waiting for the next dozen
    if state := saved_state(run.folder):
        with reading(run.folder / STATE_FILE):
            trainer.restore(format_1.state(state, own_objective=objective is not None))
    return trainer


def train(run: Run, trainer: Trainer, should_stop: Callable[[], bool]) -> Generator[Progress, None, None]:
    (run.folder / VERDICT).unlink(missing_ok=True)
    forget_after(run, trainer.iteration)
    run.mark("running")
    if not (run.folder / classifiers.FOLDER / classifiers.REFERENCE).exists():  # measured just now, or of format 1
        trainer.result.classifiers.write(run.folder / classifiers.FOLDER)
    snapshot_due = take_snapshot(run, trainer)
    with closing(trainer.run(run.folder, lambda: should_stop() or run.stop_requested())) as loop:
        for progress in loop:
            log(run, progress, trainer.config)
            if trainer.seconds >= snapshot_due:
                snapshot_due = take_snapshot(run, trainer)
            yield progress
    take_snapshot(run, trainer)
    run.mark("finished" if trainer.finished else "stopped")


def forget_after(run: Run, saved: int) -> None:
    """After a kill the log is ahead of the weights, and those iterations will be done again."""
    rows = (json.dumps(row) + "\n" for row in run.metrics() if row["iteration"] <= saved)
    write_whole(run.folder / METRICS, "".join(rows).encode())
    for path in run.snapshot_files():
        if int(path.stem) > saved:
            path.unlink()


def log(run: Run, progress: Progress, config: FinetuneConfig) -> None:
    row = {"iteration": progress.iteration, "seconds": progress.seconds, "images": progress.images, **progress.metrics}
    with (run.folder / METRICS).open("a") as file:
        file.write(json.dumps(row) + "\n")
    group = {"iteration": progress.iteration, **telling_group(progress.batch, config.group_size)}
    write_json(run.folder / GROUP, group, durable=False)


def telling_group(batch: Batch, size: int) -> dict[str, object]:
    """The group whose rewards differ most, best first. Of a large one, evenly spaced members.

    The advantages are those that were trained on. A recipe that has none has no groups either, and shows its batch.
    """
    samples, rewards, grouped = batch.scores.samples, batch.scores.raw, bool(len(batch.advantages))
    size = size if grouped else len(rewards)
    spreads = [(group.max() - group.min()).item() for group in rewards.split(size)]
    first = spreads.index(max(spreads)) * size
    ranked = first + (batch.advantages if grouped else rewards)[first : first + size].argsort(descending=True)
    rows = ranked[:: -(-len(ranked) // GROUP_SHOWN)]
    frame, advantages = Frame.of(samples).take(rows.tolist()), batch.advantages[rows].tolist() if grouped else []
    return {**frame.to_json(), "rewards": rewards[rows].tolist(), "advantages": advantages}


def take_snapshot(run: Run, trainer: Trainer) -> float:
    """Returns when the next one is due, on the run's clock."""
    began, seconds = time.monotonic(), trainer.seconds
    frame = gallery(trainer.result, trainer.config.classes)
    snapshot = {"iteration": trainer.iteration, "seconds": seconds, **frame.to_json()}
    write_json(run.folder / SNAPSHOTS / f"{trainer.iteration:07}.json", snapshot)
    return seconds + max(SNAPSHOT_SECONDS, SNAPSHOT_GROWTH * seconds, (time.monotonic() - began) / SNAPSHOT_SHARE)


def judge(run: Run, device: torch.device, reward: RewardFunction | None) -> Verdict:
    config, tuned = run.stored().config, LegiblePipeline.from_pretrained(run.folder).to(device)
    start = tuned.with_network(LegiblePipeline.from_pretrained(run.folder / START).to(device).unet)
    scorer = Scorer(config, tuned, own_reward(reward, run.picks(), tuned))
    return Verdict.of(
        start, tuned, verdict_settings(config.chosen, tuned.info), scorer, trained=run.latest()["iteration"] > 0
    )
