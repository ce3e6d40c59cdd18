"""Ways to steer the denoiser towards a digit. All rest on ∇ log p(x|c) = ∇ log p(x) + ∇ log p(c|x)."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.diffusion.unet import NULL_LABEL
from pipeline.errors import InputError
from pipeline.options import Options


@dataclass(frozen=True)
class Guide:
    """The guided denoiser, called as `guide(x, σ)`."""

    denoiser: Callable[[Tensor, Tensor, Tensor], Tensor]
    labels: Tensor
    options: Options
    classifier: Callable[[Tensor, Tensor], Tensor] | None = None  # logits from x and σ

    def __call__(self, x: Tensor, sigma: Tensor) -> Tensor:
        return METHODS[self.options.method](self, x, sigma, self.options.guidance)

    def conditional(self, x: Tensor, sigma: Tensor) -> Tensor:
        return self.denoiser(x, sigma, self.labels)

    def unconditional(self, x: Tensor, sigma: Tensor) -> Tensor:
        return self.denoiser(x, sigma, torch.full_like(self.labels, NULL_LABEL))

    def both(self, x: Tensor, sigma: Tensor) -> tuple[Tensor, ...]:
        """D_c and D_∅ from one pass."""
        labels = torch.cat([self.labels, torch.full_like(self.labels, NULL_LABEL)])
        sigma = torch.cat([sigma, sigma]) if sigma.numel() > 1 else sigma
        return self.denoiser(torch.cat([x, x]), sigma, labels).chunk(2)


def classifier_free(guide: Guide, x: Tensor, sigma: Tensor, w: float) -> Tensor:
    """D = D_∅ + w(D_c − D_∅). Ho and Salimans 2022."""
    if w in (0, 1):
        return guide.conditional(x, sigma) if w else guide.unconditional(x, sigma)
    conditional, unconditional = guide.both(x, sigma)
    return torch.lerp(unconditional, conditional, w)


def classifier(guide: Guide, x: Tensor, sigma: Tensor, w: float) -> Tensor:
    """D = D_∅ + wσ²∇ₓ log p(c | x, σ). Dhariwal and Nichol 2021."""
    if guide.classifier is None:
        raise InputError("Classifier guidance needs the noisy classifier, which comes with Legible")
    with torch.inference_mode(False), torch.enable_grad():
        probe = x.detach().clone().requires_grad_()
        log_p = guide.classifier(probe, sigma.clone()).log_softmax(1).gather(1, guide.labels[:, None].clone())
        (gradient,) = torch.autograd.grad(log_p.sum(), probe)
    return guide.unconditional(x, sigma) + w * sigma**2 * gradient


def interval(guide: Guide, x: Tensor, sigma: Tensor, w: float) -> Tensor:
    """Classifier-free inside a range of σ, and D_c outside it. Kynkäänniemi et al. 2024."""
    inside = guide.options.interval_low <= sigma <= guide.options.interval_high
    return classifier_free(guide, x, sigma, w if inside else 1)


def projected(guide: Guide, x: Tensor, sigma: Tensor, w: float) -> Tensor:
    """D = D_c + (w − 1)Δ⊥, where Δ⊥ is D_c − D_∅ less its part along D_c. Sadat et al. 2024."""
    conditional, unconditional = guide.both(x, sigma)
    difference = conditional - unconditional
    direction = torch.nn.functional.normalize(conditional, dim=(1, 2, 3))  # type: ignore[arg-type]
    parallel = (difference * direction).sum((1, 2, 3), keepdim=True) * direction
    return conditional + (w - 1) * (difference - parallel)


METHODS = {"classifier-free": classifier_free, "classifier": classifier, "interval": interval, "projected": projected}
