"""What guidance buys and costs. A whole curve comes first, from a few samples, and a finer one replaces it."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.errors import InputError
from pipeline.evaluation.frames import Frame
from pipeline.evaluation.report import Report
from pipeline.settings.model import ModelInfo
from pipeline.settings.options import METHODS
from pipeline.settings.sampling import GALLERY_SIZE, SampleSettings
from pipeline.ui.charts import Chart, Points
from pipeline.ui.costs import step_cost, within_request
from pipeline.ui.jobs import Priority
from pipeline.ui.kinds import kind_of
from pipeline.ui.web import Call, Index, NamedModel, render
from pipeline.ui.wording import words_for


@dataclass(frozen=True)
class Sweep:
    """Precision and recall depend on the number of samples, so one curve never mixes two sweeps."""

    scales: Sequence[float]
    samples: int  # a point, from the smallest models
    method_samples: int


SCALES = (0, 0.5, 1, 1.5, 2, 3, 4, 7, 10)
OUTLINE, COARSE, FINE = Sweep((0, 1, 2, 4, 10), 60, 20), Sweep(SCALES, 60, 20), Sweep(SCALES, 300, 60)
LAST_STEP = 1 + len(SCALES)
JUDGED = ("precision", "recall", "accuracy")
EXAMPLES = 4

Curve = Mapping[float, Report]


async def tradeoff(call: Call, model: NamedModel, step: Index) -> dict[str, Any]:
    """Step 0 is the outline, and 1 the coarse curve. Each later one measures another scale of the fine curve."""
    info, view, methods = model.info, call.view(model), kind_of(model.info).methods
    if not methods:
        raise InputError(words_for(info)["unguided"])
    has_quality = info.has("classifiers") or info.has("alphabet")

    def sized(samples: int, method: str = view.method) -> SampleSettings:
        count = math.ceil(max(GALLERY_SIZE, samples / step_cost(info)) / len(view.chosen))
        return within_request(info, view.replace(count=count, method=method))

    async def curve(settings: SampleSettings, scales: Sequence[float]) -> Curve:
        reports = await asyncio.gather(*(call.models.report(model, settings.replace(guidance=w)) for w in scales))
        return dict(zip(scales, reports, strict=True))

    async def charts(sweep: Sweep, scales: Sequence[float]) -> list[Chart]:
        shown = [view.method] if sweep is OUTLINE else methods  # the others would double the wait for a first curve
        compared = [sized(sweep.method_samples, method) for method in shown]
        chosen = [sized(sweep.samples)] * has_quality
        curves = await asyncio.gather(*(curve(settings, scales) for settings in (*compared, *chosen)))
        ink = ink_chart(dict(zip(shown, curves, strict=False)), compared[0])
        return [*(quality_chart(curves[-1], settings, info) for settings in chosen), ink]

    if 1 < step < LAST_STEP:
        await charts(FINE, SCALES[: step - 1])
    sweep = OUTLINE if step == 0 else COARSE if step < LAST_STEP else FINE
    drawn = await charts(sweep, sweep.scales)
    few = sized(COARSE.method_samples)
    strip = {w: examples(await call.models.frame(model, few.replace(guidance=w), Priority.SOON)) for w in sweep.scales}
    html = render("tradeoff", charts=drawn, strip=strip, scales=SCALES)
    return {"html": html, "progress": min(1, step / LAST_STEP)}


def examples(frame: Frame) -> Frame:
    """Evenly spaced, so that they are of different classes if there are several."""
    return frame.take([(2 * i + 1) * len(frame.labels) // (2 * EXAMPLES) for i in range(EXAMPLES)])


def line(reports: Curve, figure: str) -> Points:
    return [(w, value) for w, report in reports.items() if (value := getattr(report, figure)) is not None]


def quality_chart(reports: Curve, settings: SampleSettings, info: ModelInfo) -> Chart:
    lines = {name: line(reports, name) for name in JUDGED if info.has("classifiers")}
    if info.has("alphabet"):
        lines["read rate"] = [(w, report.read.value) for w, report in reports.items() if report.read]
    note = f"{len(settings.labels)} samples a point, from the same noise at every scale."
    return Chart(f"Quality with {settings.method} guidance", note, lines, "guidance scale", (0, max(SCALES)), (0, 1))


def ink_chart(by_method: Mapping[str, Curve], settings: SampleSettings) -> Chart:
    reference = next(report.relative_to for reports in by_method.values() for report in reports.values())
    note = f"{len(settings.labels)} samples a point. Ink or brightness, with {reference} at 1."
    lines = {METHODS[method].title: line(reports, "ink") for method, reports in by_method.items()}
    return Chart("Oversaturation, by method", note, lines, "guidance scale", (0, max(SCALES)), (0.9, 1.2))
