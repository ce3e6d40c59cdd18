"""`finetune`, as Python programs call it."""

import os
from collections.abc import Callable, Generator
from contextlib import ExitStack
from pathlib import Path

import torch

from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.learning.ranks import Ranks
from pipeline.rewards.custom import RewardFunction
from pipeline.rewards.picks import Picks
from pipeline.runs.adoption import adopt_bare_folder
from pipeline.runs.execute import own_reward, recording_failure, resumed_trainer, settings_for, train
from pipeline.runs.run import PICKS, Run, new_id
from pipeline.settings.finetune import FinetuneConfig
from pipeline.training.loop import Progress, Trainer
from pipeline.training.objective import Objective, Task
from pipeline.training.saves import START


def finetune(
    pipe: LegiblePipeline,
    config: FinetuneConfig | None = None,
    *,
    reward: RewardFunction | None = None,
    objective: Callable[[Task], Objective] | None = None,
    picks: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    should_stop: Callable[[], bool] = lambda: False,
    device: str | torch.device = "auto",
) -> Generator[Progress, None, None]:
    """Train `pipe` as the result is iterated, yielding after each iteration.

    However the loop ends, `pipe` and `out` hold the last whole iteration.

    Args:
        reward: Takes the place of the built-in rewards, except those that `config` sets explicitly.
        objective: Takes the place of the recipe's.
        picks: A file of samples that someone liked and did not. It is a reward, like `reward`.
        out: A new folder, kept up to date as a run.
        resume: Go on with the run in `out`, which holds its starting model and its settings. A `config`
            may change only its length. Pass the same `reward` and `objective` again.
        should_stop: Asked between updates.
        device: Where to train. `pipe` is left there.
    """
    ranks, run = Ranks(device), None if out is None else Run(Path(out).expanduser())
    given = {"reward": reward, "objective": objective}
    plugins = {role: name_of(code) for role, code in given.items() if code is not None}
    if run and resume:
        chosen = run.picks() if (run.folder / PICKS).exists() else None
    else:
        config, chosen = config or FinetuneConfig(), None if picks is None else Picks.load(Path(picks).expanduser())
    with ExitStack() as held:
        if run and resume:
            with ranks.first_one_first():
                if ranks.writes:
                    for_pipe = config and settings_for(config, reward, chosen, pipe)
                    adopt_bare_folder(run, pipe, for_pipe, plugins, ranks.count)
                    if config:
                        start = LegiblePipeline.from_pretrained(run.folder / START)
                        config = settings_for(config, reward, chosen, start)
                    held.callback(run.reopen(ranks.count, plugins, config).release)
            trainer = resumed_trainer(run, ranks, reward, objective)
        else:
            assert config is not None
            config = settings_for(config, reward, chosen, pipe)
            trainer = Trainer(pipe, config, own_reward(reward, chosen, pipe), objective, ranks)
            if run and ranks.writes:
                held.callback(run.create(new_id(), pipe, config, "Python", "", plugins, ranks.count, chosen).release)
        pipe.become(trainer.result)
        if run and ranks.writes:
            return recorded(run, trainer, should_stop, held.pop_all())
        return trainer.run(None, should_stop)


def recorded(
    run: Run, trainer: Trainer, should_stop: Callable[[], bool], held: ExitStack
) -> Generator[Progress, None, None]:
    with held, recording_failure(run):
        yield from train(run, trainer, should_stop)


def name_of(code: object) -> str:
    """As the command line would name it."""
    return f"{getattr(code, '__module__', '')}.py:{getattr(code, '__name__', type(code).__name__)}"
