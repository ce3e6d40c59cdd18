"""The routes of runs: starting, watching, keeping and comparing them."""

import asyncio
from pathlib import Path
from typing import Any

from starlette.responses import Response

from pipeline.errors import InputError
from pipeline.evaluation.conditions import sampling_of
from pipeline.evaluation.faults import faults_of
from pipeline.evaluation.frames import Frame, encode_picture
from pipeline.evaluation.sheets import sheet
from pipeline.evaluation.verdict import Assessment, Verdict, verdict_settings
from pipeline.runs import run as layout
from pipeline.runs.queue import seconds_left
from pipeline.runs.run import ACTIVE, RESUMABLE, Run
from pipeline.ui.costs import within_request
from pipeline.ui.curves import MAX_POINTS, metric_charts, reward_chart
from pipeline.ui.forms import run_from
from pipeline.ui.visitors import Visitor
from pipeline.ui.web import Call, Index, NamedModel, RunId, render, templates


def status(visitor: Visitor, run: Run) -> dict[str, Any]:
    """Also the answer of /run_status."""
    queue, busy = visitor.host.queue, run.busy()  # asked first: once it is false, the files are final
    record, latest = run.record(), run.latest()
    message = queue.problems.get(run) or record.message
    return {
        "id": record.id,
        "name": record.name,
        "status": record.status,
        "message": visitor.redact(message) if visitor.owns(run) else "",  # it may quote their paths or code
        "busy": busy,
        "place": len(queue.ahead_of(run)),
        "wait": queue.expected_wait(run),
        "seconds_left": seconds_left(run),
        "progress": min(1, record.config.share_done(int(latest["iteration"]), latest["seconds"])),
        "metrics": latest,
    }


def watch(call: Call, id: RunId, detail: bool = False) -> dict[str, Any]:
    """The parts of the page that show one run. Those of the Studio tab only if `detail` is asked for."""
    visitor, run = call.visitor, call.visitor.run(id)
    state, record, rows = status(visitor, run), run.stored(), run.metrics(MAX_POINTS)
    parts: Any = templates.get_template("run.html").module
    seconds, verdict, own = 0 if record.config.iterations else record.config.seconds, run.verdict(), visitor.owns(run)
    can = {
        "stop": own and state["status"] in ACTIVE,
        "resume": own and state["status"] in RESUMABLE and not state["busy"],
        "take": own and state["status"] not in ACTIVE,
        "change": own and not state["busy"],
    }
    html = {
        "name": parts.name(state, own),
        "status": parts.status(state),
        "actions": parts.actions(can),
        "outcome": parts.outcome(state, verdict),
        "reward": parts.charts([reward_chart(rows, seconds)]),
    }
    if detail:
        group, shown_as = run.group(), None if visitor.is_owner else Path(record.id)
        html |= {
            "recipe": parts.recipe(record),
            "keep": parts.keep(can, elsewhere=run != visitor.store.place(record.id)),
            "curves": parts.charts([reward_chart(rows, seconds), *metric_charts({"": rows}, seconds)]),
            "group": parts.group(group, Frame.from_json(group)) if group else "",
            "verdict": parts.figures_of(verdict) if verdict else "",
            "command": parts.command(run.command(shown_as)) if rows and own else "",
        }
    files = run.snapshot_files()
    version, newest = visitor.model(id).version, files[-1].stem if files else ""
    return {
        "html": html,
        "busy": state["busy"],
        "changing": state["status"] in ACTIVE and not state["place"] and (not rows or run.stop_requested()),
        "live": state["status"] in ACTIVE,
        "version": version,
        "snapshot": newest,
    }


def snapshots(call: Call, id: RunId, since: Index) -> list[dict[str, Any]]:
    return call.visitor.run(id).snapshots(since)


def animation(call: Call, id: RunId) -> Response:
    found = call.visitor.run(id).snapshots()
    if not found:
        raise InputError("This run has no snapshots yet")
    pictures = [sheet(Frame.from_json(s), f"iteration {s['iteration']}, {s['seconds']:.0f} s") for s in found]
    holds = [900, *[300] * len(pictures)][: len(pictures) - 1] + [2000]  # noqa: RUF005
    gif = encode_picture(pictures[0], "GIF", save_all=True, append_images=pictures[1:], duration=holds, loop=0)
    return Response(gif, media_type="image/gif")


async def compare(call: Call, before: str, after: str) -> str:
    """Any two checkpoints on the same fresh noise, with the curves of those that are runs."""
    models = [call.visitor.model(before), call.visitor.model(after)]
    if (info := models[0].info) != models[1].info:
        raise InputError("Those two models draw different kinds of image, so they cannot be compared")
    settings = within_request(info, verdict_settings(call.view(models[0]).chosen, info))
    reports = await asyncio.gather(*(call.models.report(model, settings) for model in models))
    samplings = await asyncio.to_thread(lambda: dict.fromkeys(sampling_of(model.pipe(), settings) for model in models))
    runs = {
        f"{letter}: {model.label}": Run(model.folder).metrics(MAX_POINTS)
        for letter, model in zip("AB", models, strict=True)
        if (model.folder / layout.METRICS).exists()
    }
    return render(
        "comparison",
        verdict=Verdict(*(Assessment(report) for report in reports), sampling=" against ".join(samplings)),
        sides=[(model.label, faults_of(report)) for model, report in zip(models, reports, strict=True)],
        curves=metric_charts(runs) if runs else [],
    )


def start(call: Call, model: NamedModel, checkpoint: str, name: str = "") -> str:
    return call.visitor.start(checkpoint, run_from(call.form, model.info, call.visitor.page_seconds), name)


def stop(call: Call, id: RunId) -> None:
    call.visitor.stop(id)


def resume(call: Call, id: RunId) -> None:
    call.visitor.resume(id)


def rename(call: Call, id: RunId, name: str) -> None:
    call.visitor.own_run(id).rename(name)


def delete(call: Call, id: RunId) -> None:
    call.visitor.delete(id)
