"""The galleries' routes: frames for the slider, the sheet to download, and how to make the same elsewhere."""

import asyncio
import shlex
from typing import Any

from starlette.responses import Response

from pipeline.evaluation.frames import encode_picture
from pipeline.evaluation.sheets import sheet, stack
from pipeline.settings.base import flag
from pipeline.settings.classes import format_digits
from pipeline.settings.sampling import SampleSettings
from pipeline.system.locations import SHIPPED
from pipeline.ui.jobs import Priority
from pipeline.ui.web import Call, render

SIDES = ("before", "after")


async def frame(call: Call) -> dict[str, Any]:
    if call["live"] and (snapshot := await asyncio.to_thread(matching_snapshot, call)):
        return snapshot
    priority = Priority.FILL if call["fill"] else Priority.NOW
    return (await call.models.frame(call.model(), call.settings, priority)).to_json()


def matching_snapshot(call: Call) -> dict[str, Any] | None:
    """A run in training draws its default view itself. Drawing it again would take a core from it."""
    run = call.visitor.run(call["checkpoint"])
    drawn, files = (
        SampleSettings(digits=run.stored().config.digits, sampler="dpm++").for_gallery(),
        run.snapshot_files(),
    )
    return run.snapshots(since=int(files[-1].stem))[-1] if files and call.settings == drawn else None


async def sheets(call: Call) -> Response:
    settings, pictures = call.settings, []
    for side in SIDES:
        model = call.model(side)
        title = f"{side}: {model.label}, guidance {settings.guidance:g}, seed {settings.seed}"
        pictures.append(sheet(await call.models.frame(model, settings, Priority.NOW), title))
    return Response(await asyncio.to_thread(encode_picture, stack(pictures)), media_type="image/png")


def reproduce(call: Call) -> dict[str, Any]:
    settings, visitor = call.settings, call.visitor
    # Visitors know a run by the name of the folder that it downloads as.
    names = {
        side: str(call.model(side).folder)
        if visitor.is_owner and call[side] not in SHIPPED
        else visitor.without_key(call[side])
        for side in SIDES
    }
    html = render("reproduce", python=python_call(names, settings), shell=shell_call(names["after"], settings))
    return {"references": {side: visitor.shareable(call[side]) for side in SIDES}, "html": html}


def python_call(names: dict[str, str], settings: SampleSettings) -> str:
    arguments: dict[str, object] = {"guidance_scale": settings.guidance, "num_inference_steps": settings.steps}
    if settings.method != SampleSettings().method:
        arguments["guidance_method"] = settings.method
    if settings.method == "interval":
        arguments["guidance_interval"] = settings.interval_low, settings.interval_high
    if settings.sampler:
        arguments["sampler"] = settings.sampler
    lines = [
        "import torch",
        "from pipeline import LegiblePipeline",
        "",
        "def write(checkpoint):",
        "    return LegiblePipeline.from_pretrained(checkpoint)(",
        f"        class_labels={settings.labels},",
        *(f"        {name}={value!r}," for name, value in arguments.items()),
        f"        generator=torch.Generator().manual_seed({settings.seed}),",
        "    ).images",
        "",
        *(f"{side} = write({name!r})" for side, name in names.items()),
    ]
    return "\n".join(lines)


def shell_call(checkpoint: str, settings: SampleSettings) -> str:
    options = settings.model_dump(exclude_defaults=True) | {"digits": format_digits(settings.digits)}
    words = [word for name, value in options.items() for word in (flag(name), str(value))]
    return shlex.join(["legible", "sample", "--checkpoint", checkpoint, *words, "--out", "after.png"])
