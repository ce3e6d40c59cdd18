"""The routes of the tab on which a person is the reward. `checkpoint` is the game's run, or a model to begin one on."""

import asyncio
from functools import partial
from typing import Any

import torch
from starlette.responses import Response

from pipeline.errors import InputError
from pipeline.evaluation.frames import Frame
from pipeline.rewards.picks import Picks
from pipeline.rewards.taste import Taste
from pipeline.runs.game import DOZEN, MAX_ROUNDS, dozen
from pipeline.runs.run import ACTIVE, PICKS, Run
from pipeline.settings.sampling import SampleSettings
from pipeline.ui.costs import within_request
from pipeline.ui.jobs import Priority
from pipeline.ui.models import Model
from pipeline.ui.studio import status
from pipeline.ui.visitors import START_OF
from pipeline.ui.web import Call, Index, NamedModel, render

RANKED, EXTREMES = 96, 4  # samples of the starting model, and how many of its highest and lowest are shown
FOREIGN_RANKED = 16


def game_of(call: Call, checkpoint: str) -> tuple[Run, Picks]:
    run = call.visitor.own_run(checkpoint)
    if run.stored().picks != "game" or not (picks := run.picks()):
        raise InputError("That run was not made by picking")
    return run, picks


def game_status(call: Call, checkpoint: str) -> dict[str, Any]:
    run, picks = game_of(call, checkpoint)
    state = status(call.visitor, run)
    position = {"label": int(picks.labels[0]), "rounds": len(picks.rounds), "next": picks.rounds[-1] + 1}
    return state | position | {"training": state["status"] in ACTIVE}


async def shown(call: Call, model: Model, label: int, round: int) -> Frame:
    if label not in model.info.images.labels:
        raise InputError(f"That model has no class {label}")
    return await call.models.frame(model, dozen(label, round, model.info), Priority.NOW)


async def game_dozen(call: Call, model: NamedModel, label: Index, round: Index) -> dict[str, Any]:
    return (await shown(call, model, label, round)).to_json() | {"version": model.version}


async def game_next(
    call: Call, model: NamedModel, checkpoint: str, label: Index, round: Index, picked: str, version: str, going: bool
) -> str:
    """Learn from a round, and return the run. The page says what it showed, and the server draws that again."""
    frame = await shown(call, model, label, round)
    if len(picked) != DOZEN or set(picked) != {"0", "1"}:
        raise InputError("Pick some of the samples, and not all")
    marks = torch.tensor([mark == "1" for mark in picked])
    new = Picks(torch.tensor(frame.images), torch.tensor(frame.labels), torch.full((DOZEN,), round), marks)
    if version != model.version:
        raise InputError("The model has changed since it drew these, perhaps in another window. Pick again")
    if not going:
        return await asyncio.to_thread(call.visitor.start_game, checkpoint, label, new)
    _, picks = await asyncio.to_thread(game_of, call, checkpoint)
    if round <= picks.rounds[-1] or label != picks.labels[0]:
        raise InputError("That round is not this game's next one")
    if len(picks.rounds) >= MAX_ROUNDS:
        raise InputError(f"A game has {MAX_ROUNDS} rounds at most. Begin a new one from this run")
    await asyncio.to_thread(call.visitor.replay_game, checkpoint, picks + new)
    return checkpoint


def game_undo(call: Call, checkpoint: str) -> dict[str, Any]:
    """Take back the last round, and return it. Without its only round, the run goes too."""
    _, picks = game_of(call, checkpoint)
    is_last, goes_on = picks.round == picks.rounds[-1], len(picks.rounds) > 1
    if goes_on:
        call.visitor.replay_game(checkpoint, picks[~is_last])
    else:
        call.visitor.delete(checkpoint)
    return {"round": picks.rounds[-1], "picked": picks.picked[is_last].tolist(), "goes_on": goes_on}


async def game_taste(call: Call, checkpoint: str) -> str:
    """What the reward model makes of the picks."""
    run, picks = await asyncio.to_thread(game_of, call, checkpoint)
    start = call.visitor.model(START_OF + checkpoint)
    count = FOREIGN_RANKED if start.info.foreign else RANKED
    settings = SampleSettings(classes=[int(picks.labels[0])], count=count).fitted(start.info)
    frame = await call.models.frame(start, within_request(start.info, settings), Priority.NEXT)
    key = run, (run.folder / PICKS).stat().st_mtime_ns
    return await call.models.jobs.result(key, partial(describe_taste, picks, start, frame), Priority.NEXT)


def describe_taste(picks: Picks, start: Model, frame: Frame) -> str:
    taste = Taste(picks, start.info.images)
    ranked = frame.images[taste.liking(torch.tensor(frame.images)).argsort(descending=True)]
    extremes = {"most": ranked[:EXTREMES], "least": ranked[::-1][:EXTREMES]}
    return render("taste", extremes=extremes, count=len(ranked), foresight=taste.foresight())


def game_picks(call: Call, checkpoint: str) -> Response:
    return Response(game_of(call, checkpoint)[1].to_bytes(), media_type="application/octet-stream")
