"""Consuming the fine-tune loop, and recording what it yields in a run's folder."""

import json
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress

import torch

from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.errors import EXPECTED, explain
from pipeline.evaluation import sample_and_read
from pipeline.files import write_json, write_whole
from pipeline.frames import Frame
from pipeline.runs.run import GROUP, METRICS, SNAPSHOTS, VERDICT, VERDICT_JSON, Run
from pipeline.settings import FinetuneConfig, SampleSettings
from pipeline.training.finetune import Progress, Trainer
from pipeline.training.objective import Batch, Objective, Task
from pipeline.training.ranks import Ranks
from pipeline.training.saves import START, STATE_FILE, saved_state
from pipeline.training.scoring import Reward, Scorer
from pipeline.training.verdict import Side, Verdict, verdict_settings
from pipeline.weights import reading

SNAPSHOT_SECONDS = 3.0
SNAPSHOT_GROWTH = 1.08  # later ones lie further apart, so that a day's run keeps about a hundred
GROUP_SHOWN = 16


def training(
    run: Run,
    device: str = "auto",
    reward: Reward | None = None,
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
            yield from train(run, trainer, lambda: should_stop() or run.stop_requested())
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


def resumed_trainer(
    run: Run, ranks: Ranks, reward: Reward | None, objective: Callable[[Task], Objective] | None
) -> Trainer:
    """All but the user's code comes from the folder, and nothing there is changed."""
    trainer = Trainer(DigitPipeline.from_pretrained(run.folder / START), run.stored().config, reward, objective, ranks)
    if state := saved_state(run.folder):
        with reading(run.folder / STATE_FILE):
            trainer.restore(state)
    return trainer


def train(run: Run, trainer: Trainer, should_stop: Callable[[], bool]) -> Generator[Progress, None, None]:
    (run.folder / VERDICT).unlink(missing_ok=True)
    forget_after(run, trainer.iteration)
    run.mark("running")
    take_snapshot(run, trainer)
    snapshot_at = trainer.seconds
    with closing(trainer.run(run.folder, should_stop)) as loop:
        for progress in loop:
            log(run, progress, trainer.config)
            if trainer.seconds >= max(snapshot_at + SNAPSHOT_SECONDS, snapshot_at * SNAPSHOT_GROWTH):
                take_snapshot(run, trainer)
                snapshot_at = trainer.seconds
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
    """The group whose rewards differ most, best first. Of a large one, evenly spaced members."""
    samples, rewards = batch.scores.samples, batch.scores.total
    spreads = [(group.max() - group.min()).item() for group in rewards.split(size)]
    first = spreads.index(max(spreads)) * size
    ranked = first + batch.advantages[first : first + size].argsort(descending=True)
    rows = ranked[:: -(-len(ranked) // GROUP_SHOWN)]
    frame = Frame(samples.images[rows].numpy(), samples.labels[rows].tolist(), [samples.texts[row] for row in rows])
    return {**frame.to_json(), "rewards": rewards[rows].tolist(), "advantages": batch.advantages[rows].tolist()}


def take_snapshot(run: Run, trainer: Trainer) -> None:
    frame = sample_and_read(trainer.result, SampleSettings(digits=trainer.config.digits).for_gallery())
    snapshot = {"iteration": trainer.iteration, "seconds": trainer.seconds, **frame.to_json()}
    write_json(run.folder / SNAPSHOTS / f"{trainer.iteration:07}.json", snapshot)


def judge(run: Run, device: torch.device, reward: Reward | None) -> Verdict:
    config = run.stored().config
    settings, scorer = verdict_settings(config.digits), Scorer(config, reward)
    pipes = (DigitPipeline.from_pretrained(folder).to(device) for folder in (run.folder / START, run.folder))
    return Verdict(*(Side.of(pipe.sample(settings), torch.tensor(settings.labels), scorer) for pipe in pipes))
