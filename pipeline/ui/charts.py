"""Line charts, laid out here and drawn by the chart macro in templates/parts.html."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float

    @classmethod
    def around(cls, values: Iterable[float]) -> "Axis":
        """About four round steps that hold all the values."""
        low, high = min(values := list(values)), max(values)
        rough = (high - low or 1) / 5
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= rough * 0.999)
        first = math.floor(low / step + 1e-9)
        return cls(first * step, max(first + 1, math.ceil(high / step - 1e-9)) * step, step)

    def percent(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        values = (self.low + i * self.step for i in range(round((self.high - self.low) / self.step) + 1))
        return [(self.percent(value), f"{round(value, 12):g}") for value in values]


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    lines: Mapping[str, Points]
    x_label: str
    x_range: tuple[float, ...] = (0,)  # shown whatever the data
    y_range: tuple[float, ...] = (0,)

    @property
    def x(self) -> Axis:
        return Axis.around([*self.x_range, *(x for points in self.lines.values() for x, _ in points)])

    @property
    def y(self) -> Axis:
        return Axis.around([*self.y_range, *(y for points in self.lines.values() for _, y in points)])

    @property
    def paths(self) -> dict[str, str]:
        across, up = self.x, self.y
        return {
            name: " ".join(f"{across.percent(x)},{100 - up.percent(y):.2f}" for x, y in [*points[:1], *points])
            for name, points in self.lines.items()
        }
