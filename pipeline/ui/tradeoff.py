"""What guidance buys and costs, measured one scale at a time."""

import asyncio
import math
from collections.abc import Mapping
from typing import Any

from pipeline.evaluation.report import Report
from pipeline.settings.sampling import SampleSettings
from pipeline.ui.charts import Chart
from pipeline.ui.web import Call, render

SCALES = (0, 1, 2, 4, 7, 10, 0.5, 1.5, 3)  # the curve's outline first
SAMPLES, METHOD_SAMPLES = 300, 60
METHODS = ("classifier-free", "interval", "projected")


async def tradeoff(call: Call) -> dict[str, Any]:
    """The first `points` scales. The browser asks for one more each time, and the earlier ones are cached."""
    model, view, scales = call.model(), call.settings, sorted(SCALES[: call.index("points")])

    def sized(samples: int, **changes: Any) -> SampleSettings:
        return view.replace(count=math.ceil(samples / len(view.digits)), **changes)

    async def curve(settings: SampleSettings) -> dict[float, Report]:
        return {w: await call.models.report(model, settings.replace(guidance=w)) for w in scales}

    chosen, compared = sized(SAMPLES), [sized(METHOD_SAMPLES, method=method) for method in METHODS]
    reports, *by_method = await asyncio.gather(*map(curve, [chosen, *compared]))
    charts = [
        quality_chart(reports, chosen),
        Chart(
            "Oversaturation, by method",
            f"Mean brightness, with real digits at 1. {len(compared[0].labels)} samples a point.",
            {name: [(w, r.ink) for w, r in found.items()] for name, found in zip(METHODS, by_method, strict=True)},
            "guidance scale",
            x_range=(0, max(SCALES)),
            y_range=(0.9, 1.2),
        ),
    ]
    html = render("tradeoff", charts=charts, reports=reports, total=len(SCALES))
    return {"html": html, "complete": len(scales) == len(SCALES)}


def quality_chart(reports: Mapping[float, Report], settings: SampleSettings) -> Chart:
    lines = {name: [(w, getattr(r, name)) for w, r in reports.items()] for name in ("precision", "recall", "accuracy")}
    lines["read rate"] = [(w, report.read.value) for w, report in reports.items() if report.read]
    note = f"{len(settings.labels)} samples a point, from the same noise at every scale."
    return Chart(f"Quality with {settings.method} guidance", note, lines, "guidance scale", (0, max(SCALES)), (0, 1))
