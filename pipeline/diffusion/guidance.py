"""Ways to steer the denoiser towards a class. All rest on ∇ log p(x|c) = ∇ log p(x) + ∇ log p(c|x)."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.diffusion.denoiser import Denoiser
from pipeline.settings.options import Options


@dataclass(frozen=True)
class Guide:
    """The guided denoiser, called as `guide(x, σ)`."""

    denoiser: Denoiser
    labels: Tensor
    options: Options
    classifier_score: Callable[[Tensor, Tensor, Tensor], Tensor] | None = None  # ∇ₓ log p(c | x, σ)

    def __call__(self, x: Tensor, sigma: Tensor) -> Tensor:
        return RULES[self.options.method](self, x, sigma, self.options.guidance)

    @property
    def null_labels(self) -> Tensor:
        assert self.denoiser.images.null_label is not None
        return torch.full_like(self.labels, self.denoiser.images.null_label)

    def conditional(self, x: Tensor, sigma: Tensor) -> Tensor:
        return self.denoiser(x, sigma, self.labels)

    def unconditional(self, x: Tensor, sigma: Tensor) -> Tensor:
        return self.denoiser(x, sigma, self.null_labels)

    def both(self, x: Tensor, sigma: Tensor) -> tuple[Tensor, ...]:
        """D_c and D_∅ from one pass."""
        labels = torch.cat([self.labels, self.null_labels])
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
    assert guide.classifier_score is not None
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


RULES = {"classifier-free": classifier_free, "classifier": classifier, "interval": interval, "projected": projected}
