"""What guidance buys and costs, measured one scale at a time."""

import asyncio
import math
from collections.abc import Mapping
from typing import Any

from pipeline.errors import InputError
from pipeline.evaluation.report import Report
from pipeline.settings.model import ModelInfo
from pipeline.settings.sampling import GALLERY_SIZE, SampleSettings
from pipeline.ui.charts import Chart, Points
from pipeline.ui.costs import step_cost, within_request
from pipeline.ui.web import Call, render
from pipeline.ui.wording import words_for

SCALES = (0, 1, 2, 4, 7, 10, 0.5, 1.5, 3)  # the curve's outline first
SAMPLES, METHOD_SAMPLES = 300, 60  # of the smallest models
METHODS = ("classifier-free", "interval", "projected")
JUDGED = ("precision", "recall", "accuracy")


async def tradeoff(call: Call) -> dict[str, Any]:
    """The first `points` scales. The browser asks for one more each time, and the earlier ones are cached."""
    model, scales = call.model(), sorted(SCALES[: call.index("points")])
    info, view = model.info, call.view(model)
    if not info.has("null label"):
        raise InputError(words_for(info)["unguided"])

    def sized(samples: int, **changes: Any) -> SampleSettings:
        count = math.ceil(max(GALLERY_SIZE, samples / step_cost(info)) / len(view.chosen))
        return within_request(info, view.replace(count=count, **changes))

    async def curve(settings: SampleSettings) -> dict[float, Report]:
        return {w: await call.models.report(model, settings.replace(guidance=w)) for w in scales}

    chosen, compared = sized(SAMPLES), [sized(METHOD_SAMPLES, method=method) for method in METHODS]
    has_quality = info.has("classifiers") or info.has("alphabet")
    curves = await asyncio.gather(*map(curve, [chosen, *compared] if has_quality else compared))
    charts = [quality_chart(curves[0], chosen, info)] if has_quality else []
    charts.append(ink_chart(dict(zip(METHODS, curves[-len(METHODS) :], strict=True)), compared[0]))
    html = render("tradeoff", charts=charts, measured=len(scales), total=len(SCALES))
    return {"html": html, "complete": len(scales) == len(SCALES)}


def line(reports: Mapping[float, Report], figure: str) -> Points:
    return [(w, value) for w, report in reports.items() if (value := getattr(report, figure)) is not None]


def quality_chart(reports: Mapping[float, Report], settings: SampleSettings, info: ModelInfo) -> Chart:
    lines = {name: line(reports, name) for name in JUDGED if info.has("classifiers")}
    if info.has("alphabet"):
        lines["read rate"] = [(w, report.read.value) for w, report in reports.items() if report.read]
    note = f"{len(settings.labels)} samples a point, from the same noise at every scale."
    return Chart(f"Quality with {settings.method} guidance", note, lines, "guidance scale", (0, max(SCALES)), (0, 1))


def ink_chart(by_method: Mapping[str, Mapping[float, Report]], settings: SampleSettings) -> Chart:
    reference = next((r.relative_to for reports in by_method.values() for r in reports.values()), "the reference")
    note = f"Ink or brightness, with {reference} at 1. {len(settings.labels)} samples a point."
    lines = {method: line(reports, "ink") for method, reports in by_method.items()}
    return Chart("Oversaturation, by method", note, lines, "guidance scale", (0, max(SCALES)), (0.9, 1.2))
