"""The studio's routes: listing, starting, watching and comparing runs."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any

from starlette.responses import Response

from pipeline.errors import EXPECTED, InputError
from pipeline.evaluation.frames import Frame, encode_picture
from pipeline.evaluation.report import Report
from pipeline.evaluation.sheets import sheet
from pipeline.evaluation.verdict import Assessment, Verdict, verdict_settings
from pipeline.runs import run as layout
from pipeline.runs.queue import seconds_left
from pipeline.runs.run import ACTIVE, RESUMABLE, Run
from pipeline.ui.costs import within_request
from pipeline.ui.curves import MAX_POINTS, metric_charts, reward_chart
from pipeline.ui.forms import config_from
from pipeline.ui.identity import introduce
from pipeline.ui.kinds import classes_shown, kind_of
from pipeline.ui.limits import LIMITS
from pipeline.ui.models import Model
from pipeline.ui.visitors import TUNED, Visitor
from pipeline.ui.web import Call, render, templates


def checkpoints(call: Call) -> dict[str, Any]:
    """What the pickers offer, the list of runs, and who is asking."""
    visitor, records = call.visitor, call.visitor.runs()
    entries, kinds, origins = {}, {}, {after: before for before, after in TUNED.items()}
    for reference in (*visitor.host.offered, *records, call["before"], call["after"]):
        with suppress(*EXPECTED):
            model, is_run = visitor.model(reference), reference not in visitor.host.offered
            kind = kind_of(model.info)
            entry: dict[str, Any] = {"label": model.label, "version": model.version, "run": is_run, "kind": kind.id}
            if is_run:
                record = records.get(reference) or visitor.run(reference).record()
                entry["live"] = record.status in ACTIVE
                entry["classes"] = classes_shown(record.config.chosen, model.info.images)
            # A shared run's origin may be a path.
            entry["origin"] = records[reference].origin if reference in records else origins.get(reference)
            entries[reference], kinds[kind.id] = entry, kind.to_json()
    listing = render("runs", records=records, limits=None if visitor.is_owner else LIMITS)
    return {"entries": entries, "kinds": kinds, "html": listing, "you": introduce(visitor)}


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


def watch(call: Call) -> dict[str, Any]:
    """The parts of the page that show one run. Those of the Studio tab only if `detail` is asked for."""
    visitor, run = call.visitor, call.visitor.run(call["run"])
    state, record, rows = status(visitor, run), run.stored(), run.metrics(MAX_POINTS)
    parts: Any = templates.get_template("run.html").module
    seconds, verdict, own = 0 if record.config.iterations else record.config.seconds, run.verdict(), visitor.owns(run)
    can = {
        "stop": own and state["status"] in ACTIVE,
        "resume": own and state["status"] in RESUMABLE and not state["busy"],
        "take": own and state["status"] not in ACTIVE,
        "delete": own and not state["busy"],
    }
    html = {
        "status": parts.status(state, verdict),
        "actions": parts.actions(can),
        "reward": parts.charts([reward_chart(rows, seconds)]),
    }
    if call["detail"]:
        group, shown_as = run.group(), None if visitor.is_owner else Path(record.id)
        html |= {
            "keep": parts.keep(can),
            "curves": parts.charts([reward_chart(rows, seconds), *metric_charts({"": rows}, seconds)]),
            "group": parts.group(group, Frame.from_json(group)) if group else "",
            "verdict": parts.verdict_table(verdict) if verdict else "",
            "command": parts.command(run.command(shown_as)) if rows and own else "",
        }
    files = run.snapshot_files()
    version, newest = visitor.model(call["run"]).version, files[-1].stem if files else ""
    return {
        "html": html,
        "busy": state["busy"],
        "changing": state["status"] in ACTIVE and not state["place"] and (not rows or run.stop_requested()),
        "live": state["status"] in ACTIVE,
        "version": version,
        "snapshot": newest,
    }


def snapshots(call: Call) -> list[dict[str, Any]]:
    return call.visitor.run(call["run"]).snapshots(since=call.index("since"))


def animation(call: Call) -> Response:
    found = call.visitor.run(call["run"]).snapshots()
    if not found:
        raise InputError("This run has no snapshots yet")
    pictures = [sheet(Frame.from_json(s), f"iteration {s['iteration']}, {s['seconds']:.0f} s") for s in found]
    holds = [900, *[300] * len(pictures)][: len(pictures) - 1] + [2000]  # noqa: RUF005
    gif = encode_picture(pictures[0], "GIF", save_all=True, append_images=pictures[1:], duration=holds, loop=0)
    return Response(gif, media_type="image/gif")


async def compare(call: Call) -> str:
    """Any two checkpoints on the same fresh noise, with the curves of those that are runs."""

    async def measure(model: Model) -> Report:
        settings = verdict_settings(call.view(model).chosen, model.info)
        return await call.models.report(model, within_request(model.info, settings))

    models = {side: call.model(side) for side in ("before", "after")}
    reports = await asyncio.gather(*map(measure, models.values()))
    runs = {
        f"{side}: {model.label}": Run(model.folder).metrics(MAX_POINTS)
        for side, model in models.items()
        if (model.folder / layout.METRICS).exists()
    }
    parts: Any = templates.get_template("run.html").module
    verdict = Verdict(*(Assessment(report) for report in reports))
    return str(parts.verdict_table(verdict) + parts.charts(metric_charts(runs) if runs else []))


def start(call: Call) -> str:
    return call.visitor.start(call["checkpoint"], config_from(call.query), call["name"])


def stop(call: Call) -> None:
    call.visitor.stop(call["run"])


def resume(call: Call) -> None:
    call.visitor.resume(call["run"])


def delete(call: Call) -> None:
    call.visitor.delete(call["run"])
