"""One sample opened up: how it was denoised, what guidance added, and what the readers made of it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pipeline.diffusion.edm import Denoiser, Preconditioning, decode
from pipeline.diffusion.guidance import Guide
from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.errors import InputError
from pipeline.evaluation.frames import Frame
from pipeline.readers import tesseract
from pipeline.readers.classifier import shipped_classifier
from pipeline.settings.sampling import SampleSettings
from pipeline.ui.jobs import Priority
from pipeline.ui.models import Model
from pipeline.ui.web import Call, render

MAX_COLUMNS = 10
MORE_INK, LESS_INK = torch.tensor([255.0, 160, 40]), torch.tensor([70.0, 160, 255])


@dataclass(frozen=True)
class Column:
    sigma: float
    noisy: np.ndarray
    predicted: np.ndarray
    conditional: np.ndarray
    unconditional: np.ndarray
    difference: np.ndarray


async def inspect(call: Call) -> str:
    model, settings, row = call.model(), call.settings, call.index("row")
    if row >= len(settings.labels):
        raise InputError(f"This gallery has no sample {row}")
    frame = await call.models.frame(model, settings, Priority.NOW)
    work = partial(describe, model, settings, frame, row)
    return await call.models.jobs.result((model, settings, row), work, Priority.NOW)


@torch.no_grad()
def describe(model: Model, settings: SampleSettings, frame: Frame, row: int) -> str:
    image, text = frame.images[row], frame.texts[row]
    return render(
        "inspector",
        model=model,
        settings=settings,
        digit=frame.digits[row],
        image=image,
        page=tesseract.as_pages(image[None])[0],
        text=text,
        confidence=tesseract.details(image)[1] if text else None,
        probabilities=shipped_classifier("reward").probabilities(torch.tensor(image[None]))[0].tolist(),
        columns=filmstrip(model.pipe(), settings, row),
    )


def filmstrip(pipe: LegiblePipeline, settings: SampleSettings, row: int) -> list[Column]:
    steps = list(pipe.steps_of(settings, range(row, row + 1)))
    guide = Guide(Denoiser(pipe.unet), torch.tensor([settings.labels[row]], device=pipe.device), settings.options)
    columns = []
    for index in np.unique(np.linspace(0, len(steps) - 1, MAX_COLUMNS).round().astype(int)):
        step = steps[index]
        conditional, unconditional = guide.both(step.x, step.sigma)
        # As the network sees it, at unit variance; at its own scale, early noise would clip to black and white.
        noisy = 0.5 * Preconditioning.at(step.sigma).c_in * step.x + 0.35
        pictures = (decode(x)[0].cpu().numpy() for x in (noisy, step.denoised, conditional, unconditional))
        columns.append(Column(step.sigma.item(), *pictures, signed(conditional - unconditional)))  # type: ignore[call-arg]
    return columns


def signed(difference: Tensor) -> np.ndarray:
    """One scale for every σ, so that the fading of guidance shows."""
    change = difference[0, 0, :, :, None].cpu().clamp(-1, 1)
    return (torch.where(change > 0, MORE_INK, LESS_INK) * change.abs().sqrt()).byte().numpy()
