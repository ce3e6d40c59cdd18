"""The sampler's options and their defaults. Apart from settings.py, since an exported model has no pydantic."""

from dataclasses import dataclass
from typing import Literal

ALL_DIGITS = tuple(range(10))
NULL_LABEL = 10

Sampler = Literal["dpm++", "euler", "heun", "stochastic"]


@dataclass(frozen=True)
class Options:
    guidance: float = 2.0
    method: str = "classifier-free"
    interval_low: float = 0.3
    interval_high: float = 3.0
    sampler: Sampler | None = None
    steps: int = 6
