"""The read rate or the reward, against seconds, images scored and variety."""

import io
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from pipeline.comparison.race import Goal, Point, by_seed

AXES = {"seconds": "seconds of training", "images": "images scored", "variety": "variety (1 is the reference's)"}
MARKERS = "osD^vP*X<>"


def plot(results: Mapping[str, Sequence[Point]], goal: Goal) -> bytes:
    """A PNG with a line for each run. A point is filled where it meets the whole goal."""
    measure = "reward" if goal.read is None else "read"
    figure = Figure(figsize=(14, 4.8), layout="constrained")
    for axes, (column, label) in zip(figure.subplots(1, 3, sharey=True), AXES.items(), strict=True):
        for i, (name, points) in enumerate(results.items()):
            colour, marker = f"C{i}", MARKERS[i % len(MARKERS)]
            for j, run in enumerate(by_seed(points)):
                run = run if column == "variety" else run[1:]  # a logarithmic axis has no 0
                xs, reads = [getattr(point, column) for point in run], [getattr(point, measure) for point in run]
                fills = ["white" if point.shortfall(goal) else colour for point in run]
                legend = name.replace("$", r"\$") if column == "seconds" and j == 0 else None
                axes.plot(xs, reads, color=colour, linewidth=1, alpha=0.6)
                axes.scatter(xs, reads, 16, fills, marker=marker, edgecolors=colour, zorder=2, label=legend)
        if goal.read is not None:
            axes.axhline(goal.read, color="grey", linestyle=":")
            axes.set(ylim=(0, 1.02))
        if column == "variety":
            axes.axvline(goal.variety, color="grey", linestyle=":")
        else:
            axes.set_xscale("log")
            axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter=ScalarFormatter())
            axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set(xlabel=label)
    figure.axes[0].set_ylabel("reward" if goal.read is None else "share that Tesseract reads")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle("A line for each seed. Filled points meet the whole goal.", fontsize="medium")
    png = io.BytesIO()
    figure.savefig(png, dpi=110)
    return png.getvalue()
