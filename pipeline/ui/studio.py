"""The studio's routes: starting, watching, comparing and downloading runs."""

import asyncio
import io
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from starlette.responses import Response

from pipeline.diffusion.checkpoint import FILES
from pipeline.errors import EXPECTED, InputError
from pipeline.evaluation.frames import Frame, encode_picture
from pipeline.evaluation.sheets import sheet
from pipeline.evaluation.verdict import Assessment, Verdict, verdict_settings
from pipeline.runs import run as layout
from pipeline.runs.queue import seconds_left
from pipeline.runs.run import ACTIVE, RESUMABLE, Run
from pipeline.settings.classes import format_digits
from pipeline.settings.finetune import FinetuneConfig
from pipeline.training.saves import STATE_FILE
from pipeline.ui.curves import MAX_POINTS, metric_charts, reward_chart
from pipeline.ui.identity import introduce
from pipeline.ui.limits import LIMITS
from pipeline.ui.visitors import Visitor
from pipeline.ui.web import Call, render, templates


def checkpoints(call: Call) -> dict[str, Any]:
    """What the pickers offer, the list of runs, and who is asking."""
    visitor, records = call.visitor, call.visitor.runs()
    entries = {}
    for reference in (*visitor.host.offered, *records, call["before"], call["after"]):
        with suppress(*EXPECTED):
            model, is_run = visitor.model(reference), reference not in visitor.host.offered
            record = (records.get(reference) or visitor.run(reference).record()) if is_run else None
            entries[reference] = {"label": model.label, "version": model.version, "run": is_run}
            if record:
                digits = format_digits(record.config.digits)
                origin = record.origin if reference in records else None  # it may be a path
                entries[reference] |= {"live": record.status in ACTIVE, "digits": digits, "origin": origin}
    listing = render("runs", records=records, limits=None if visitor.is_owner else LIMITS, digits=format_digits)
    return {"entries": entries, "html": listing, "you": introduce(visitor)}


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


def download(call: Call) -> Response:
    """Only a run's own files: its folder may also hold its access key, or things that the user put there."""
    run, buffer = call.visitor.own_run(call["run"]), io.BytesIO()
    names = [*FILES, *(f"{layout.START}/{name}" for name in FILES), STATE_FILE]
    names += [layout.RECORD, layout.METRICS, layout.GROUP, layout.VERDICT]
    top = Path(run.stored().id)
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.mkdir((top / layout.SNAPSHOTS).as_posix())
        for path in (*(run.folder / name for name in names), *run.snapshot_files()):
            with suppress(FileNotFoundError):
                archive.writestr((top / path.relative_to(run.folder)).as_posix(), path.read_bytes())
    return Response(buffer.getvalue(), media_type="application/zip")


async def compare(call: Call) -> str:
    """Any two checkpoints on the same fresh noise, with the curves of those that are runs."""
    models, settings = {side: call.model(side) for side in ("before", "after")}, verdict_settings(call.settings.digits)
    reports = await asyncio.gather(*(call.models.report(model, settings) for model in models.values()))
    runs = {
        f"{side}: {model.label}": Run(model.folder).metrics(MAX_POINTS)
        for side, model in models.items()
        if (model.folder / layout.METRICS).exists()
    }
    parts: Any = templates.get_template("run.html").module
    verdict = Verdict(*(Assessment(report, {}) for report in reports))
    return str(parts.verdict_table(verdict) + parts.charts(metric_charts(runs) if runs else []))


def config_from(form: dict[str, str]) -> FinetuneConfig:
    return FinetuneConfig(**{name: value for name, value in form.items() if name in FinetuneConfig.model_fields})


def start(call: Call) -> str:
    return call.visitor.start(call["checkpoint"], config_from(call.query), call["name"])


def stop(call: Call) -> None:
    call.visitor.stop(call["run"])


def resume(call: Call) -> None:
    call.visitor.resume(call["run"])


def delete(call: Call) -> None:
    call.visitor.delete(call["run"])
