"""One sample opened up: how it was denoised, what guidance added, and what the readers made of it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pipeline.diffusion.edm import Preconditioning
from pipeline.diffusion.guidance import Guide
from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.errors import InputError
from pipeline.evaluation.frames import Frame
from pipeline.readers import tesseract
from pipeline.readers.classifier import Classifier
from pipeline.settings.sampling import SampleSettings
from pipeline.ui.costs import sample_count
from pipeline.ui.jobs import Priority
from pipeline.ui.models import Model
from pipeline.ui.web import Call, Index, NamedModel, render

MAX_COLUMNS, MAX_BARS = 10, 12
LIGHTER, DARKER = torch.tensor([255.0, 160, 40]), torch.tensor([70.0, 160, 255])


@dataclass(frozen=True)
class Column:
    sigma: float
    pictures: dict[str, np.ndarray]  # by row
    predictions: tuple[Tensor, ...]  # D_c and D_∅, if the model has both


async def inspect(call: Call, model: NamedModel, row: Index) -> str:
    settings = call.view(model)
    if row >= sample_count(settings):
        raise InputError(f"This gallery has no sample {row}")
    frame = await call.models.frame(model, settings, Priority.NOW)
    work = partial(render_sample, model, settings, frame, row)
    return await call.models.jobs.result((model, settings, row), work, Priority.NOW)


@torch.no_grad()
def render_sample(model: Model, settings: SampleSettings, frame: Frame, row: int) -> str:
    """The dialog's HTML for one row of `frame`, which `settings` drew."""
    pipe, text, images = model.pipe(), frame.texts[row], torch.tensor(frame.images[row : row + 1])
    spec = pipe.images
    page = tesseract.as_pages(spec.as_ink(images))[0] if spec.alphabet else None
    return render(
        "inspector",
        model=model,
        guidance=settings.guidance if model.info.has("null label") else None,
        name=frame.names[row],
        image=frame.images[row],
        reader=frame.reader,
        text=text,
        page=page,
        confidence=tesseract.confidence(page, spec.alphabet) if page is not None and text else None,
        bars=likeliest_classes(pipe, images) if model.info.has("classifiers") else [],
        columns=filmstrip(pipe, settings.fitted(model.info), row),
    )


def likeliest_classes(pipe: LegiblePipeline, images: Tensor) -> list[tuple[str, float]]:
    """In the classes' order. They are the judge's, so they agree with a label that it gave."""
    probabilities = pipe.classifiers.network("judge", Classifier).probabilities(images)[0]
    labels = sorted(probabilities.argsort(descending=True)[:MAX_BARS].tolist())
    return [(pipe.images.name(label), probabilities[label].item()) for label in labels]


def filmstrip(pipe: LegiblePipeline, settings: SampleSettings, row: int) -> list[Column]:
    steps, denoiser = list(pipe.steps_of(settings, range(row, row + 1))), pipe.denoiser
    spec, grey = denoiser.images, denoiser.images.black + 1
    guide = Guide(denoiser, torch.tensor([settings.labels[row]], device=pipe.device), settings.options)

    def picture(x: Tensor) -> np.ndarray:
        return spec.decode(x)[0].cpu().numpy()

    columns = []
    for index in np.unique(np.linspace(0, len(steps) - 1, MAX_COLUMNS).round().astype(int)):
        step = steps[index]
        # As the network sees it, at unit variance; at its own scale, early noise would clip to black and white.
        noisy = grey + 0.5 * Preconditioning.at(step.sigma, denoiser.sigma_data).c_in * (step.x - grey)
        pictures = {"noisy": picture(noisy), "predicted": picture(step.denoised)}
        predictions = () if spec.null_label is None else guide.both(step.x, step.sigma)
        if predictions:
            conditional, unconditional = predictions
            pictures |= {"conditional": picture(conditional), "unconditional": picture(unconditional)}
            pictures["difference"] = signed(conditional - unconditional)
        columns.append(Column(step.sigma.item(), pictures, predictions))
    return columns


def signed(difference: Tensor) -> np.ndarray:
    """One scale for every σ, so that the fading of guidance shows."""
    change = difference[0].mean(0)[:, :, None].cpu().clamp(-1, 1)
    return (torch.where(change > 0, LIGHTER, DARKER) * change.abs().sqrt()).byte().numpy()
