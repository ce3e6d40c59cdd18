"""The diffusers pipeline's call. With what it imports, this is all the code of an exported model."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from diffusers.pipelines.pipeline_utils import DiffusionPipeline, ImagePipelineOutput
from diffusers.utils.torch_utils import randn_tensor
from PIL import Image
from torch import Tensor

from pipeline.diffusion.edm import IMAGE_SHAPE, Denoiser, brightness, decode
from pipeline.diffusion.sampling import Generators, Step, denoising_steps, sample_generators
from pipeline.diffusion.schedulers import SAMPLERS, Scheduler
from pipeline.diffusion.unet import DigitUNet
from pipeline.errors import InputError
from pipeline.guidance import Guide
from pipeline.options import ALL_DIGITS, Options, Sampler

MAX_SAMPLES = 200_000
OUTPUTS: dict[str, Callable[[Tensor], Any]] = {
    "pil": lambda x: [Image.fromarray(image) for image in decode(x).cpu().numpy()],
    "np": lambda x: brightness(x).clamp(0, 1).permute(0, 2, 3, 1).cpu().numpy(),
    "pt": lambda x: brightness(x).clamp(0, 1),
    "latent": lambda x: x,
}


class CorePipeline(DiffusionPipeline):
    """Writes 28×28 digits, white on black. A call keeps no state, so threads may share a pipeline."""

    unet: DigitUNet
    scheduler: Scheduler
    classifier_score: Callable[[Tensor, Tensor, Tensor], Tensor] | None = None
    _callback_tensor_inputs = ("latents", "denoised")

    def __init__(self, unet: DigitUNet, scheduler: Scheduler) -> None:
        super().__init__()
        self.register_modules(unet=unet, scheduler=scheduler)

    @torch.no_grad()
    def __call__(
        self,
        class_labels: int | Sequence[int] | Tensor,
        guidance_scale: float = Options.guidance,
        num_inference_steps: int = Options.steps,
        generator: Generators = None,
        output_type: str = "pil",
        return_dict: bool = True,
        *,
        guidance_method: str = Options.method,
        guidance_interval: tuple[float, float] = (Options.interval_low, Options.interval_high),
        sampler: Sampler | None = None,
        latents: Tensor | None = None,
        callback_on_step_end: Callable[[Any, int, Tensor, dict[str, Tensor]], Any] | None = None,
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
        options = Options(guidance_scale, guidance_method, *guidance_interval, sampler, num_inference_steps)
        labels = as_labels(class_labels)
        for index, step in enumerate(
            self.trajectory(labels, self.checked(options), sample_generators(labels, generator), latents)
        ):
            if callback_on_step_end is not None:
                tensors = {"latents": step.next_x, "denoised": step.denoised}
                asked = {name: tensors[name] for name in callback_on_step_end_tensor_inputs}
                changed = callback_on_step_end(self, index, step.timestep, asked) or {}
                step.next_x = changed.get("latents", step.next_x)
        images = OUTPUTS[output_type](step.next_x)
        return ImagePipelineOutput(images=images) if return_dict else (images,)

    def checked(self, options: Options) -> Options:
        return options

    def trajectory(
        self,
        labels: list[int],
        options: Options,
        generators: list[torch.Generator],
        noise: Tensor | None = None,
    ) -> Iterator[Step]:
        """The steps of one batch. Consume them under `torch.no_grad()`."""
        scheduler = self.scheduler
        if not isinstance(scheduler, Scheduler) or scheduler.config.get("prediction_type", "epsilon") != "epsilon":
            raise InputError(
                f"The scheduler must be an EDM one that predicts epsilon, unlike this {type(scheduler).__name__}"
            )
        if options.sampler and type(scheduler) is not SAMPLERS[options.sampler]:
            scheduler = SAMPLERS[options.sampler].from_config(scheduler.config)
        device, shape = self.unet.device, (len(labels), *IMAGE_SHAPE)
        if noise is None:
            noise = randn_tensor(shape, generator=generators, dtype=torch.float32)
        elif noise.shape != shape:
            raise InputError(f"latents has shape {tuple(noise.shape)} and should have {shape}")
        guide = Guide(Denoiser(self.unet), torch.tensor(labels, device=device), options, self.classifier_score)
        return denoising_steps(guide, scheduler, noise.to(device), options.steps, generators)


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
