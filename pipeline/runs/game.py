"""A run that follows a person's picks. Each round trains it from its start again, on all the picks so far.

So nothing drifts however long they play, a round can be taken back, and one command repeats the result.
"""

from contextlib import ExitStack

from filelock import BaseFileLock

from pipeline.diffusion.checkpoint import WEIGHTS
from pipeline.rewards.picks import Picks
from pipeline.runs.execute import forget_after
from pipeline.runs.run import PICKS, STOP, VERDICT, Run
from pipeline.settings.finetune import FinetuneConfig
from pipeline.settings.model import ModelInfo
from pipeline.settings.sampling import SampleSettings
from pipeline.system.files import lock_folder, write_whole
from pipeline.training.saves import START, STATE_FILE

DOZEN, MAX_ROUNDS = 12, 200
FIRST_SEED = 1_000_000  # far from the galleries', so that before and after show samples that nobody picked from
ROUND = {"recipe": "critic", "iterations": 14}
# So short a run is all first steps, which are the wildest. A diffusers model's own settings are gentle already.
GENTLE = {"learning_rate": 6e-4, "anchor": 0.1, "min_variety": 0.9, "coverage": 0, "margin": 0}
NO_CEILING = {"kl": 0, "max_kl": 0}  # each round starts anew, so the model cannot drift far
# A taste for coarse traits carries over from short, unguided rollouts, and they cost under half as much.
BRISK = {"groups": 10, "steps": 4, "max_guidance": 1}


def dozen(label: int, number: int, model: ModelInfo) -> SampleSettings:
    """What is shown in that round."""
    return SampleSettings(classes=[label], count=DOZEN, seed=FIRST_SEED + number).fitted(model)


def game_settings(label: int, model: ModelInfo) -> FinetuneConfig:
    config = FinetuneConfig(**ROUND, **{} if model.foreign else GENTLE | NO_CEILING | BRISK)
    return config.with_picks([label], model).fitted(model)


def start_over(run: Run, picks: Picks) -> BaseFileLock:
    """Queue it with other picks, and return the lock that keeps it so."""
    with ExitStack() as unless_queued:
        lock = lock_folder(run.folder)
        unless_queued.callback(lock.release)
        run.mark("queued")
        for name in (VERDICT, STOP):
            (run.folder / name).unlink(missing_ok=True)
        write_whole(run.folder / WEIGHTS, (run.folder / START / WEIGHTS).read_bytes())
        write_whole(run.folder / STATE_FILE, b"")
        forget_after(run, 0)
        write_whole(run.folder / PICKS, picks.to_bytes())
        unless_queued.pop_all()
    return lock
