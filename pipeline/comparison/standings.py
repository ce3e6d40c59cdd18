"""Where each contender stands over its seeds, and how that is put in words."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from pipeline.comparison.bounds import Bounds
from pipeline.comparison.points import Goal, Point
from pipeline.comparison.race import Result
from pipeline.evaluation.estimates import written
from pipeline.settings.compare import UNITS, Unit

COSTS: tuple[Unit, ...] = ("seconds", "images")
FIGURES = ("reward", "read", "variety")
WRITE = {"seconds": "{:.1f}".format, "iterations": "{:,.0f}".format, "images": "{:,.0f}".format}


@dataclass(frozen=True)
class Standing:
    """One contender's runs. Each stands where it met the goal, or else at its end."""

    name: str
    runs: Sequence[Result]
    start: Point
    goal: Goal

    @property
    def points(self) -> list[Point]:
        return [run.arrival or [self.start, *run.points][-1] for run in self.runs]

    @property
    def arrivals(self) -> int:
        return sum(point.reached for point in self.points)

    @property
    def arrived(self) -> bool:
        """Whether its median seed did."""
        return 2 * self.arrivals > len(self.runs)

    @property
    def unsound(self) -> int:
        return sum(bool(run.failure) or not point.sound for run, point in zip(self.runs, self.points, strict=True))

    @property
    def progress(self) -> float:
        """The share of the way to the goal that its median seed ever came while it was sound."""

        def furthest(run: Result) -> float:
            return max((self.goal.progress(self.start, point) for point in run.points if point.sound), default=0)

        return median(map(furthest, self.runs))

    def costs(self, unit: Unit) -> list[Bounds]:
        """Of reaching the goal, from the cheapest seed to the dearest. With nothing to reach, what was spent."""
        spent = ((getattr(p.clock, unit), p.reached or not self.goal.can_be_reached) for p in self.points)
        return sorted((Bounds(x, x) if known else Bounds(x) for x, known in spent), key=lambda b: (b.high, b.low))

    def cost(self, unit: Unit) -> Bounds:
        return Bounds.median(self.costs(unit))

    def values(self, figure: str) -> list[float]:
        return sorted(value for point in self.points if (value := point.figure(figure)) is not None)

    def rank(self, unit: Unit) -> tuple[float, ...]:
        if self.goal.can_be_reached:
            return self.cost(unit).high, -self.arrivals / len(self.runs), -self.progress
        return 2 * self.unsound >= len(self.runs), -median(self.values("reward"))

    def notes(self) -> Iterator[str]:
        faults = Counter(fault for point in self.points for fault in point.faults)
        faults["short of the variety"] = sum(not point.sound and not point.faults for point in self.points)
        if found := [f"{fault} in {count} of {len(self.runs)} seeds" for fault, count in faults.items() if count]:
            yield f"Faults of {self.name}: {', '.join(found)}."
        yield from (f"{self.name} failed with seed {run.seed}: {run.failure}" for run in self.runs if run.failure)

    def to_json(self) -> dict[str, Any]:
        counts = {"seeds": [run.seed for run in self.runs], "reached": self.arrivals, "notes": list(self.notes())}
        medians = {name: median(values) for name in FIGURES if (values := self.values(name))}
        return {"recipe": self.name, **counts, **{unit: self.cost(unit).to_json() for unit in UNITS}, **medians}


def table(standings: Sequence[Standing], units: Sequence[Unit]) -> list[list[str]]:
    """A header, the start, and a row for each. A cell has the median seed, and beneath it the range over seeds."""
    start, goal = standings[0].start, standings[0].goal
    figures = [name for name in FIGURES if start.figure(name) is not None]
    texts = {}
    for name in figures:
        values = [start.figure(name) or 0, *(v for s in standings for v in (*s.values(name), median(s.values(name))))]
        texts[name] = dict(
            zip(values, written(*values) if name == "reward" else map("{:.2f}".format, values), strict=True)
        )
    rows = [["", "reached" if goal.can_be_reached else "sound", *units, *figures]]
    rows.append(["(start)", "", *("" for _ in units), *(texts[name][start.figure(name) or 0] for name in figures)])
    for s in standings:
        cells = [cost_cell(s, unit) for unit in units]
        for name in figures:
            values = s.values(name)
            cells.append(with_range(*(texts[name][value] for value in (median(values), values[0], values[-1]))))
        passed = s.arrivals if goal.can_be_reached else len(s.runs) - s.unsound
        rows.append([s.name, f"{passed}/{len(s.runs)}", *cells])
    return rows


def cost_cell(standing: Standing, unit: Unit) -> str:
    costs = standing.costs(unit)
    ends = (WRITE[unit](cost.high) if cost.high < math.inf else "never" for cost in (costs[0], costs[-1]))
    return with_range(standing.cost(unit).text(WRITE[unit]), *ends)


def with_range(middle: str, low: str, high: str) -> str:
    return middle if low == high else f"{middle}\n{low}{' to ' if low.startswith('-') else '–'}{high}"


def legend(goal: Goal) -> str:
    cells = "A cell has the median seed, and beneath it the range over seeds."
    if goal.can_be_reached:
        return (
            f"{cells} Each run stands where it met the goal. One that never did stands at its end, and costs more (>)."
        )
    return f"{cells} Recipes are ranked by their reward at the end, and those that are mostly not sound come last."
