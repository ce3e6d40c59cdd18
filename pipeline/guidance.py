"""Ways to steer the denoiser towards a digit. All rest on ∇ log p(x|c) = ∇ log p(x) + ∇ log p(c|x).

An entry in `METHODS` appears in the CLI, the API and the page. Torch is not imported here, so that
`legible --help` can list them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pipeline.errors import InputError
from pipeline.options import NULL_LABEL, Options

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Guide:
    """The guided denoiser, called as `guide(x, σ)`."""

    denoiser: Callable[[Tensor, Tensor, Tensor], Tensor]
    labels: Tensor
    options: Options
    classifier_score: Callable[[Tensor, Tensor, Tensor], Tensor] | None = None  # ∇ₓ log p(c | x, σ)

    def __call__(self, x: Tensor, sigma: Tensor) -> Tensor:
        return METHODS[self.options.method].rule(self, x, sigma, self.options.guidance)

    def conditional(self, x: Tensor, sigma: Tensor) -> Tensor:
        return self.denoiser(x, sigma, self.labels)

    def unconditional(self, x: Tensor, sigma: Tensor) -> Tensor:
        return self.denoiser(x, sigma, self.labels.clone().fill_(NULL_LABEL))

    def both(self, x: Tensor, sigma: Tensor) -> tuple[Tensor, ...]:
        """D_c and D_∅ from one pass."""
        labels = self.labels.repeat(2)
        labels[len(x) :] = NULL_LABEL
        sigma = sigma.flatten().repeat(2) if sigma.numel() > 1 else sigma
        return self.denoiser(x.repeat(2, 1, 1, 1), sigma, labels).chunk(2)


def classifier_free(guide: Guide, x: Tensor, sigma: Tensor, w: float) -> Tensor:
    """D = D_∅ + w(D_c − D_∅). Ho and Salimans 2022."""
    if w in (0, 1):
        return guide.conditional(x, sigma) if w else guide.unconditional(x, sigma)
    conditional, unconditional = guide.both(x, sigma)
    return unconditional.lerp(conditional, w)


def classifier(guide: Guide, x: Tensor, sigma: Tensor, w: float) -> Tensor:
    """D = D_∅ + wσ²∇ₓ log p(c | x, σ). Dhariwal and Nichol 2021."""
    if guide.classifier_score is None:
        raise InputError("Classifier guidance needs the noisy classifier, which comes with Legible")
    return guide.unconditional(x, sigma) + w * sigma**2 * guide.classifier_score(x, sigma, guide.labels)


def interval(guide: Guide, x: Tensor, sigma: Tensor, w: float) -> Tensor:
    """Classifier-free inside a range of σ, and D_c outside it. Kynkäänniemi et al. 2024."""
    inside = guide.options.interval_low <= sigma <= guide.options.interval_high
    return classifier_free(guide, x, sigma, w if inside else 1)


def projected(guide: Guide, x: Tensor, sigma: Tensor, w: float) -> Tensor:
    """D = D_c + (w − 1)Δ⊥, where Δ⊥ is D_c − D_∅ less its part along D_c. Sadat et al. 2024."""
    conditional, unconditional = guide.both(x, sigma)
    difference = conditional - unconditional
    direction = conditional / conditional.norm(2, (1, 2, 3), keepdim=True).clamp(min=1e-12)
    parallel = (difference * direction).sum((1, 2, 3), keepdim=True) * direction
    return conditional + (w - 1) * (difference - parallel)


@dataclass(frozen=True)
class Method:
    rule: Callable[[Guide, Tensor, Tensor, float], Tensor]
    title: str
    summary: str


METHODS = {
    "classifier-free": Method(
        classifier_free, "Classifier-free", "Moves away from what the model draws when it is given no digit."
    ),
    "classifier": Method(
        classifier, "Classifier", "Gives the model no digit, and follows a noise-trained classifier's gradient."
    ),
    "interval": Method(
        interval, "Interval", "Classifier-free at middle noise levels only, and plain conditional elsewhere."
    ),
    "projected": Method(
        projected, "Projected (APG)", "Classifier-free, less the part that only amplifies the prediction."
    ),
}
