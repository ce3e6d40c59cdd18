"""The galleries' routes: frames for the slider, the sheet to download, and how to make the same elsewhere."""

import asyncio
from typing import Any

from PIL.Image import Image
from starlette.responses import Response

from pipeline.evaluation.frames import encode_picture
from pipeline.evaluation.sheets import settings_note, sheet, stack
from pipeline.runs.run import Run
from pipeline.settings.base import command_line
from pipeline.settings.classes import format_classes
from pipeline.settings.model import ModelInfo
from pipeline.settings.sampling import SampleSettings
from pipeline.system.locations import SHIPPED
from pipeline.training.saves import START
from pipeline.ui.forms import view_from
from pipeline.ui.jobs import Priority
from pipeline.ui.visitors import START_OF, Visitor
from pipeline.ui.web import Call, NamedModel, render


async def frame(call: Call, model: NamedModel, live: bool = False, fill: bool = False) -> dict[str, Any]:
    settings = call.view(model)
    if live and (snapshot := await asyncio.to_thread(matching_snapshot, Run(model.folder), settings, model.info)):
        return snapshot
    return (await call.models.frame(model, settings, Priority.FILL if fill else Priority.NOW)).to_json()


def matching_snapshot(run: Run, settings: SampleSettings, info: ModelInfo) -> dict[str, Any] | None:
    """A run in training draws its default view itself. Drawing it again would take a core from it."""
    drawn, files = view_from({"classes": run.stored().config.classes}, info), run.snapshot_files()
    return run.snapshots(since=int(files[-1].stem))[-1] if files and settings == drawn else None


async def sheets(call: Call, before: str, after: str, light: bool = False) -> Response:
    async def half(side: str, reference: str) -> Image:
        settings = call.view(model := call.visitor.model(reference))
        frame, title = await call.models.frame(model, settings, Priority.NOW), f"{side}: {model.label}"
        return await asyncio.to_thread(lambda: sheet(frame, title, settings_note(model.pipe(), settings), light=light))

    halves = [await half("Before", before), await half("After", after)]
    return Response(await asyncio.to_thread(lambda: encode_picture(stack(halves))), media_type="image/png")


def reproduce(call: Call, before: str, after: str) -> dict[str, Any]:
    visitor, model, sides = call.visitor, call.visitor.model(after), {"before": before, "after": after}
    settings, info = call.view(model), model.info
    names = {side: name_in_code(visitor, reference) for side, reference in sides.items()}
    python, shell = python_call(names, settings, info), shell_call(names["after"], settings, info)
    html = render("reproduce", python=python, shell=shell)
    return {"references": {side: visitor.shareable(reference) for side, reference in sides.items()}, "html": html}


def name_in_code(visitor: Visitor, reference: str) -> str:
    """Visitors know a run by the name of the folder that it downloads as."""
    if visitor.is_owner and reference not in SHIPPED:
        return str(visitor.model(reference).folder)
    name = visitor.without_key(reference)
    return f"{name.removeprefix(START_OF)}/{START}" if name.startswith(START_OF) else name


def python_call(names: dict[str, str], settings: SampleSettings, info: ModelInfo) -> str:
    arguments: dict[str, object] = (
        {"class_labels": settings.labels} if info.images.classes else {"batch_size": settings.count}
    )
    if info.has("null label"):
        arguments["guidance_scale"] = settings.guidance
    arguments["num_inference_steps"] = settings.steps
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
        "def draw(checkpoint):",
        "    return LegiblePipeline.from_pretrained(checkpoint)(",
        *(f"        {name}={value!r}," for name, value in arguments.items()),
        f"        generator=torch.Generator().manual_seed({settings.seed}),",
        "    ).images",
        "",
        *(f"{side} = draw({name!r})" for side, name in names.items()),
    ]
    return "\n".join(lines)


def shell_call(checkpoint: str, settings: SampleSettings, info: ModelInfo) -> str:
    defaults = SampleSettings().fitted(info)
    options = {name: value for name, value in settings if value != getattr(defaults, name)}
    if "classes" in options:
        options["classes"] = format_classes(settings.chosen, info.images)
    return command_line("legible sample", {"checkpoint": checkpoint, **options, "out": "after.png"})
