"""EDM's view of a network (Karras et al. 2022), for x = x₀ + σε."""

from dataclasses import dataclass

from torch import Tensor

from pipeline.data.spec import DIGITS

decode = DIGITS.decode  # for the digit models. Every model's own is `task.images.decode`


@dataclass(frozen=True)
class Preconditioning:
    """The coefficients of Table 1 at one σ, or at one for each sample."""

    c_in: Tensor
    c_skip: Tensor
    c_out: Tensor
    c_noise: Tensor

    @classmethod
    def at(cls, sigma: Tensor, sigma_data: float) -> "Preconditioning":
        sigma = sigma.reshape(-1, 1, 1, 1)
        c_in = (sigma**2 + sigma_data**2).rsqrt()
        return cls(c_in, (sigma_data * c_in) ** 2, sigma * sigma_data * c_in, sigma.flatten().log() / 4)
