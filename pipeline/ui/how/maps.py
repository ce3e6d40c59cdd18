"""The map of one class: its real images, a model's samples at one scale, and a fine-tune's over time."""

import asyncio
from functools import partial
from typing import Any

import torch
from torch import Tensor

from pipeline.errors import InputError
from pipeline.evaluation.class_map import ClassMap
from pipeline.evaluation.frames import Frame
from pipeline.evaluation.reference import reference_of
from pipeline.evaluation.report import score_frame
from pipeline.runs.run import ACTIVE, Run
from pipeline.settings.model import LACKS, ModelInfo
from pipeline.settings.sampling import GALLERY_SIZE, SampleSettings
from pipeline.ui.costs import step_cost, within_request
from pipeline.ui.how.lesson import lesson, priority
from pipeline.ui.jobs import Priority
from pipeline.ui.models import Model
from pipeline.ui.web import Call, Index, NamedModel
from pipeline.ui.wording import counted

SAMPLES = 100  # of the smallest models
FEWEST_IN_SNAPSHOT = 5  # of the class, for them to look like a cloud
ONLY_ENDS = "Only the two ends are shown. A run on a few classes keeps enough snapshots to show the way between."


async def class_map(call: Call, model: NamedModel, label: Index) -> dict[str, Any]:
    return await background(call, model, lesson(call, model, label).chosen[0])


async def cloud(call: Call, model: NamedModel, label: Index, fill: bool = False) -> dict[str, Any]:
    if reason := unmapped(model.info):
        raise InputError(reason)
    return await drawn(call, model, model, lesson(call, model, label), priority(fill))


async def journey(call: Call, model: NamedModel, checkpoint: str, start: str, label: Index) -> dict[str, Any]:
    """From the model `start` to `checkpoint`: through its snapshots if it is a run that has them, else in one leap."""
    first = call.visitor.model(start)
    if model.info.images != first.info.images:
        raise InputError("These two models draw different kinds of image, so they cannot share a map")
    settings = SampleSettings(classes=label).fitted(model.info)  # as snapshots are drawn
    run = None if checkpoint in call.visitor.host.offered else call.visitor.run(checkpoint)
    record = await asyncio.to_thread(run.record) if run else None
    if record and settings.chosen[0] not in record.config.chosen:
        settings = settings.replace(classes=record.config.chosen[0])
    real = await background(call, model, label := settings.chosen[0])
    if "missing" in real:
        return real
    stops, note = await snapshots_of(call, run, model, label) if run else [], ""
    if not stops:
        live = record and record.status in ACTIVE  # drawing from it as it trains would take its cores
        ends = {"Before": first} if live else {"Before": first, "After": model}
        stops = [await drawn(call, model, end, settings) | {"title": title} for title, end in ends.items()]
        note = "This is where the run begins." if live else ONLY_ENDS
    return real | {"stops": stops, "note": note}


def unmapped(info: ModelInfo) -> str:
    if not info.has("classifiers"):
        return f"There is no map to show: a classifier places the images, and {LACKS['classifiers']}."
    return "" if len(info.images.classes) > 1 else "There is no map to show: this model has only one class."


async def background(call: Call, model: Model, label: int) -> dict[str, Any]:
    if reason := unmapped(model.info):
        return {"missing": reason}

    def work() -> dict[str, Any]:
        found = ClassMap.of(model.pipe(), label)
        return {
            "name": model.info.images.name(label),
            "places": rounded(found.real_places),
            "accepted": found.accepted.tolist(),
            "source": reference_of(model.pipe()).source,
            "boundary": found.boundary,
            "by_tesseract": found.by_tesseract,
            "towards_readable": found.towards_readable,
        }

    return await call.models.jobs.result((model.folder, "map", label), work, Priority.NOW)


async def drawn(
    call: Call, mapper: Model, model: Model, settings: SampleSettings, urgency: Priority = Priority.NOW
) -> dict[str, Any]:
    """`model`'s samples on `mapper`'s map. A run's map is the same however its weights change."""
    settings = within_request(model.info, settings.replace(count=max(GALLERY_SIZE, SAMPLES // step_cost(model.info))))
    frame = await call.models.frame(model, settings, urgency)
    key = mapper.folder, "cloud", model, settings
    return frame.to_json() | await call.models.jobs.result(key, partial(placed, mapper, frame), urgency)


async def snapshots_of(call: Call, run: Run, model: Model, label: int) -> list[dict[str, Any]]:
    stops = []
    for snapshot in await asyncio.to_thread(run.snapshots):
        frame, iteration, seconds = Frame.from_json(snapshot), snapshot["iteration"], snapshot["seconds"]
        frame = frame.take([row for row, asked in enumerate(frame.labels) if asked == label])
        if len(frame.labels) < FEWEST_IN_SNAPSHOT:
            return []
        key = run, "cloud", iteration, seconds, label  # a resumed run may take a snapshot again
        places = await call.models.jobs.result(key, partial(placed, model, frame), Priority.NOW)
        stops.append(frame.to_json() | places | {"title": f"{counted(iteration, 'iteration')}, {seconds:.0f} s"})
    return stops


def placed(mapper: Model, frame: Frame) -> dict[str, Any]:
    report = score_frame(mapper.pipe(), frame)
    figures = {name: getattr(report, name) for name in ("accuracy", "precision", "recall", "variety")}
    return {
        "places": rounded(ClassMap.of(mapper.pipe(), frame.labels[0]).place(torch.tensor(frame.images))),
        "figures": figures | {"read": report.read and report.read.value},
    }


def rounded(places: Tensor) -> list[list[float]]:
    return places.double().round(decimals=4).tolist()
