"""Consuming the fine-tune loop, and recording what it yields in a run's folder."""

import json
from collections.abc import Callable, Generator
from contextlib import closing, suppress

import torch

from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.errors import EXPECTED, explain
from pipeline.evaluation import sample_and_read
from pipeline.files import write_json, write_whole
from pipeline.frames import Frame
from pipeline.runs.run import GROUP, METRICS, SNAPSHOTS, START, VERDICT, VERDICT_JSON, Run
from pipeline.settings import FinetuneConfig, SampleSettings
from pipeline.training.finetune import STATE_FILE, Progress, finetune, saved_state
from pipeline.training.objective import Batch, Objective, Task
from pipeline.training.scoring import Reward, Scorer
from pipeline.training.verdict import Side, Verdict, verdict_settings

SNAPSHOT_SECONDS = 3.0
SNAPSHOT_GROWTH = 1.08  # later ones lie further apart, so that a day's run keeps about a hundred
GROUP_SHOWN = 16


def training(
    run: Run, device: str = "auto", reward: Reward | None = None, objective: Callable[[Task], Objective] | None = None
) -> Generator[Progress, None, None]:
    """Train a queued run, whose lock the caller holds, from its last save to its end. Closing this saves it."""
    config = run.stored().config
    try:
        (run.folder / VERDICT).unlink(missing_ok=True)
        forget_unsaved(run)
        run.mark("running")
        pipe = DigitPipeline.from_pretrained(run.folder / START)
        loop = finetune(
            pipe,
            config,
            reward=reward,
            objective=objective,
            out=run.folder,
            resume=True,
            should_stop=run.stop_requested,
            device=device,
        )
        latest = run.latest()
        iteration, seconds = int(latest["iteration"]), latest["seconds"]
        take_snapshot(run, pipe, config, iteration, seconds)
        snapshot_at = seconds
        with closing(loop):
            for progress in loop:
                log(run, progress, config)
                iteration, seconds = progress.iteration, progress.seconds
                if seconds >= max(snapshot_at + SNAPSHOT_SECONDS, snapshot_at * SNAPSHOT_GROWTH):
                    take_snapshot(run, pipe, config, iteration, seconds)
                    snapshot_at = seconds
                yield progress
        take_snapshot(run, pipe, config, iteration, seconds)
        finished = config.share_done(iteration, seconds) >= 1
        run.mark("finished" if finished else "stopped")
        if finished:
            (run.folder / STATE_FILE).unlink()
        write_whole(run.folder / VERDICT, VERDICT_JSON.dump_json(judge(run, pipe, config, reward), indent=2))
    except Exception as error:
        with suppress(*EXPECTED):  # on a full disk this fails too, and the run reads as interrupted
            run.mark("finished" if run.stored().status == "finished" else "failed", explain(error))
        raise


def forget_unsaved(run: Run) -> None:
    """After a kill the log is ahead of the weights, and those iterations will be done again."""
    state = saved_state(run.folder)
    saved = int(state["clock"][0]) if state else 0
    write_whole(run.folder / METRICS, "".join(json.dumps(row) + "\n" for row in run.metrics()[:saved]).encode())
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


def take_snapshot(run: Run, pipe: DigitPipeline, config: FinetuneConfig, iteration: int, seconds: float) -> None:
    frame = sample_and_read(pipe, SampleSettings(digits=config.digits).for_gallery())
    snapshot = {"iteration": iteration, "seconds": seconds, **frame.to_json()}
    write_json(run.folder / SNAPSHOTS / f"{iteration:07}.json", snapshot)


def judge(run: Run, tuned: DigitPipeline, config: FinetuneConfig, reward: Reward | None) -> Verdict:
    settings, scorer = verdict_settings(config.digits), Scorer(config, reward)
    start, labels = DigitPipeline.from_pretrained(run.folder / START).to(tuned.device), torch.tensor(settings.labels)
    return Verdict(*(Side.of(pipe.sample(settings), labels, scorer) for pipe in (start, tuned)))
