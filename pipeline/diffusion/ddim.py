"""diffusers' DDIM for a model trained on a schedule of βs, seen as EDM sees it: σ = √((1 − ᾱ)/ᾱ), x = √(1 + σ²)·x_t."""

import copy
from typing import Any

import torch
from diffusers.schedulers.scheduling_ddim import DDIMScheduler
from diffusers.schedulers.scheduling_edm_euler import EDMEulerScheduler
from torch import Tensor

from pipeline.errors import InputError

PREDICTIONS = ("epsilon", "v_prediction", "sample")
NO_SIGNAL = 2**-24  # ᾱ at most, where a schedule ends in pure noise
SIGMA_RANGE = (0.03, 80.0)  # of the other samplers' grid, whose few steps would be wasted outside it


class DDIMSampler(EDMEulerScheduler):
    """Its steps are spaced from the last timestep down, as a grid of a few steps otherwise starts far below it."""

    @classmethod
    def like(cls, scheduler: Any) -> "DDIMSampler":
        config, name = scheduler.config, type(scheduler).__name__
        prediction = config.get("prediction_type", "epsilon")
        if "beta_schedule" not in config or prediction not in PREDICTIONS:
            raise InputError(f"Legible samples ε, v and sample models with a schedule of βs, unlike this {name}")
        # Whatever the network predicts, DDIM is handed v, which is the one that is stable at both ends.
        betas = {"trained_betas": scheduler.betas.tolist(), "rescale_betas_zero_snr": False}
        clip = {"clip_sample": config.get("clip_sample", False)}
        ddim = DDIMScheduler.from_config(
            dict(config), prediction_type="v_prediction", timestep_spacing="trailing", **betas, **clip
        )
        # Each timestep keeps a σ of its own, by which the denoiser finds it again.
        signal = ddim.alphas_cumprod
        signal = signal.where(signal > 0, min(NO_SIGNAL, signal[signal > 0].min().item() / 4))
        sigmas = ((1 - signal) / signal).sqrt()
        sampler = cls(max(sigmas[0].item(), SIGMA_RANGE[0]), min(sigmas[-1].item(), SIGMA_RANGE[1]))
        sampler.ddim, sampler.trained_sigmas, sampler.prediction = ddim, sigmas, prediction
        return sampler

    @property
    def limit(self) -> float | None:
        """How far from 0 DDIM lets the clean image be."""
        return self.ddim.config["clip_sample_range"] if self.ddim.config["clip_sample"] else None

    @property
    def init_noise_sigma(self) -> float:
        return (1 + self.sigmas[0].item() ** 2) ** 0.5

    def set_timesteps(self, steps: int) -> None:
        if steps > len(self.trained_sigmas):
            raise InputError(f"steps cannot be {steps}: this model has {len(self.trained_sigmas)} timesteps")
        self.ddim: Any = copy.copy(self.ddim)
        self.ddim.set_timesteps(steps)
        self.timesteps: Tensor = self.ddim.timesteps[:steps]  # rounding can add one more
        self.sigmas: Tensor = torch.cat([self.trained_sigmas[self.timesteps], torch.zeros(1)])
        self._step_index: int | None = None

    def step(self, model_output: Tensor, timestep: Tensor, sample: Tensor, **_: Any) -> tuple[Tensor]:
        i = self._step_index or 0
        sigma, next_sigma = self.sigmas[i : i + 2].tolist()
        denoised, scale = self.precondition_outputs(sample, model_output, self.sigmas[i]), (1 + sigma**2) ** -0.5
        v = scale * ((sample - denoised) / sigma - sigma * denoised)
        self._step_index = i + 1
        return (self.ddim.step(v, timestep, scale * sample).prev_sample * (1 + next_sigma**2) ** 0.5,)
