"""The diffusers pipeline."""

import json
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from diffusers.pipelines.pipeline_utils import DiffusionPipeline, ImagePipelineOutput
from diffusers.utils.torch_utils import randn_tensor
from PIL import Image
from torch import Tensor

from pipeline.diffusion import checkpoint
from pipeline.diffusion.edm import IMAGE_SHAPE, Denoiser, brightness, decode
from pipeline.diffusion.guidance import Guide
from pipeline.diffusion.sampling import Generators, Step, denoising_steps, draw_key, sample_generator, sample_generators
from pipeline.diffusion.schedulers import SAMPLERS, Scheduler
from pipeline.diffusion.unet import DigitUNet
from pipeline.errors import InputError
from pipeline.settings import ALL_DIGITS, Method, Sampler, SampleSettings
from pipeline.weights import loading

DEFAULTS = SampleSettings()
MAX_SAMPLES = 200_000
BATCH = 1024
OUTPUTS: dict[str, Callable[[Tensor], Any]] = {
    "pil": lambda x: [Image.fromarray(image) for image in decode(x).cpu().numpy()],
    "np": lambda x: brightness(x).clamp(0, 1).permute(0, 2, 3, 1).cpu().numpy(),
    "pt": lambda x: brightness(x).clamp(0, 1),
    "latent": lambda x: x,
}


class DigitPipeline(DiffusionPipeline):
    """Writes 28×28 digits, white on black. A call keeps no state, so threads may share a pipeline."""

    unet: DigitUNet
    scheduler: Scheduler
    _callback_tensor_inputs = ("latents", "denoised")

    def __init__(self, unet: DigitUNet, scheduler: Scheduler) -> None:
        super().__init__()
        self.register_modules(unet=unet, scheduler=scheduler)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], **kwargs: Any) -> "DigitPipeline":
        """Open `base`, `tuned`, a folder or a Hub id. Nothing that a checkpoint names is run or unpickled."""
        hub_options = {name: kwargs.pop(name) for name in checkpoint.HUB_OPTIONS if name in kwargs}
        folder = checkpoint.locate(pretrained_model_name_or_path, **hub_options)
        with loading(folder):
            checkpoint.check(folder)
            return super().from_pretrained(folder, **{**kwargs, "use_safetensors": True, "trust_remote_code": False})

    def to_json_string(self) -> str:
        """The text of model_index.json."""
        index = json.loads(super().to_json_string())
        index.pop("_name_or_path", None)  # a path of this machine
        index |= {name: checkpoint.public_name(type(component)) for name, component in self.components.items()}
        return json.dumps({**index, checkpoint.FORMAT_KEY: checkpoint.FORMAT}, indent=2, sort_keys=True) + "\n"

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:  # type: ignore[override]
        if not kwargs.get("safe_serialization", True):
            raise InputError("Legible stores weights only as safetensors")
        self.unet.register_to_config(_name_or_path="")  # a path of this machine
        super().save_pretrained(str(Path(save_directory)), **kwargs)

    @torch.no_grad()
    def __call__(
        self,
        class_labels: int | Sequence[int] | Tensor,
        guidance_scale: float = DEFAULTS.guidance,
        num_inference_steps: int = DEFAULTS.steps,
        generator: Generators = None,
        output_type: str = "pil",
        return_dict: bool = True,
        *,
        guidance_method: Method = DEFAULTS.method,
        guidance_interval: tuple[float, float] = (DEFAULTS.interval_low, DEFAULTS.interval_high),
        sampler: Sampler | None = None,
        latents: Tensor | None = None,
        callback_on_step_end: Callable[["DigitPipeline", int, Tensor, dict[str, Tensor]], Any] | None = None,
        callback_on_step_end_tensor_inputs: Sequence[str] = ("latents",),
    ) -> ImagePipelineOutput | tuple[Any]:
        """Write one digit for each of `class_labels`.

        Args:
            guidance_scale: 0 is unconditional, 1 is plain conditional sampling.
            generator: One for the call, or one for each sample.
            output_type: "pil", "np" (N, 28, 28, 1) or "pt" (N, 1, 28, 28) from 0 to 1, or "latent".
            guidance_interval: The range of σ in which the "interval" method guides.
            sampler: Used in place of `self.scheduler` for this call, on the same grid.
            latents: Unit noise (N, 1, 28, 28) to start from.
            callback_on_step_end: Gets the pipeline, the step, its timestep and the tensors
                asked for ("latents", "denoised"). It may return new "latents".
        """
        if output_type not in OUTPUTS:
            raise InputError(f"output_type cannot be {output_type!r}: it should be one of {', '.join(OUTPUTS)}")
        if not set(callback_on_step_end_tensor_inputs) <= set(self._callback_tensor_inputs):
            raise InputError(f"A callback can ask only for {' and '.join(self._callback_tensor_inputs)}")
        low, high = guidance_interval
        settings = SampleSettings(
            guidance=guidance_scale,
            steps=num_inference_steps,
            method=guidance_method,
            interval_low=low,
            interval_high=high,
            sampler=sampler,
        )
        labels = as_labels(class_labels)
        for index, step in enumerate(self.trajectory(labels, settings, sample_generators(labels, generator), latents)):
            if callback_on_step_end is not None:
                tensors = {"latents": step.next_x, "denoised": step.denoised}
                asked = {name: tensors[name] for name in callback_on_step_end_tensor_inputs}
                changed = callback_on_step_end(self, index, step.timestep, asked) or {}
                step.next_x = changed.get("latents", step.next_x)
        images = OUTPUTS[output_type](step.next_x)
        return ImagePipelineOutput(images=images) if return_dict else (images,)

    @torch.no_grad()
    def sample(self, settings: SampleSettings, rows: range | None = None) -> Tensor:
        """The uint8 images (N, 28, 28) of `settings.labels`, or of some `rows` of them, as the page and CLI make them."""
        rows = range(len(settings.digits) * settings.count) if rows is None else rows
        batches = (self.steps_of(settings, rows[i : i + BATCH]) for i in range(0, len(rows), BATCH))
        return torch.cat([decode(deque(steps, maxlen=1).pop().next_x).cpu() for steps in batches])

    def steps_of(self, settings: SampleSettings, rows: range) -> Iterator[Step]:
        """The steps that lead to those rows of `sample(settings)`."""
        key = draw_key(torch.Generator().manual_seed(settings.seed))
        places = [(settings.digits[row // settings.count], row % settings.count) for row in rows]
        generators = [sample_generator(key, digit, index) for digit, index in places]
        return self.trajectory([digit for digit, _ in places], settings, generators)

    def trajectory(
        self,
        labels: list[int],
        settings: SampleSettings,
        generators: list[torch.Generator],
        noise: Tensor | None = None,
    ) -> Iterator[Step]:
        """The steps of one batch. Consume them under `torch.no_grad()`."""
        scheduler = self.scheduler
        if not isinstance(scheduler, Scheduler) or scheduler.config.get("prediction_type", "epsilon") != "epsilon":
            raise InputError(
                f"The scheduler must be an EDM one that predicts epsilon, unlike this {type(scheduler).__name__}"
            )
        if settings.sampler and type(scheduler) is not SAMPLERS[settings.sampler]:
            scheduler = SAMPLERS[settings.sampler].from_config(scheduler.config)
        device, shape = self.unet.device, (len(labels), *IMAGE_SHAPE)
        if noise is None:
            noise = randn_tensor(shape, generator=generators, dtype=torch.float32)
        elif noise.shape != shape:
            raise InputError(f"latents has shape {tuple(noise.shape)} and should have {shape}")
        guide = Guide(Denoiser(self.unet), torch.tensor(labels, device=device), settings)
        return denoising_steps(guide, scheduler, noise.to(device), settings.steps, generators)


def as_labels(class_labels: Any) -> list[int]:
    try:
        labels = torch.as_tensor(class_labels).reshape(-1).tolist()
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"class_labels must be integers from 0 to 9, not {class_labels!r:.40}") from None
    if not 1 <= len(labels) <= MAX_SAMPLES:
        raise InputError(f"class_labels must hold between 1 and {MAX_SAMPLES} digits, not {len(labels)}")
    if unknown := set(labels) - set(ALL_DIGITS):
        raise InputError(f"class_labels must be integers from 0 to 9, not {unknown.pop()}")
    return [int(label) for label in labels]
