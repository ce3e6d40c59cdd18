"""The sampler's options and their defaults. Free of pydantic, which an exported model does not have."""

from dataclasses import dataclass
from typing import Literal

Sampler = Literal["dpm++", "euler", "heun", "stochastic"]


@dataclass(frozen=True)
class Options:
    guidance: float = 2.0
    method: str = "classifier-free"
    interval_low: float = 0.3
    interval_high: float = 3.0
    sampler: Sampler | None = None
    steps: int = 6


@dataclass(frozen=True)
class Method:
    title: str
    summary: str


# An entry here, with its rule in diffusion/guidance.py, appears in the CLI, the API and the page.
METHODS = {
    "classifier-free": Method("Classifier-free", "Moves away from what the model draws when it is given no class."),
    "classifier": Method("Classifier", "Gives the model no class, and follows a noise-trained classifier's gradient."),
    "interval": Method("Interval", "Classifier-free at middle noise levels only, and plain conditional elsewhere."),
    "projected": Method("Projected (APG)", "Classifier-free, less the part that only amplifies the prediction."),
}
