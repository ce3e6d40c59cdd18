"""Guidance as arithmetic on images, at each step of one sample."""

import base64
import json
from functools import partial

import torch
from starlette.responses import Response
from torch import Tensor

from pipeline.errors import InputError
from pipeline.evaluation.frames import data_uri, sample_and_read
from pipeline.settings.sampling import SampleSettings
from pipeline.ui.costs import check_request
from pipeline.ui.how.lesson import lesson, priority
from pipeline.ui.inspector import filmstrip, signed
from pipeline.ui.models import Model
from pipeline.ui.web import Call, Index, NamedModel
from pipeline.ui.wording import words_for

SAMPLES = 10_000  # to choose from


async def arithmetic(call: Call, model: NamedModel, label: Index, row: Index, fill: bool = False) -> Response:
    """Always classifier-free, which is the formula beside it."""
    row %= SAMPLES
    if not model.info.has("null label"):
        raise InputError(words_for(model.info)["unguided"])
    settings = lesson(call, model, label).replace(method="classifier-free", count=1)
    check_request(model.info, settings)
    work = partial(terms, model, settings.replace(count=row + 1), row)
    text = await call.models.jobs.result((model, "arithmetic", settings, row), work, priority(fill))
    return Response(text, media_type="application/json")


@torch.no_grad()
def terms(model: Model, settings: SampleSettings, row: int) -> str:
    """As JSON text, whose size the job cache can see."""
    pipe, steps = model.pipe(), []

    def levels(x: Tensor) -> str:
        """Each pixel's brightness in hundredths. Unlike a picture's, it may lie beyond black and white."""
        grey = pipe.images.brightness(x.mean(1, keepdim=True))
        return base64.b64encode((100 * grey).round().short().cpu().numpy().tobytes()).decode()

    for column in filmstrip(pipe, settings, row):
        conditional, unconditional = column.predictions
        pictures = column.pictures | {"scaled": signed(settings.guidance * (conditional - unconditional))}
        steps.append(
            {
                "sigma": column.sigma,
                "pictures": {name: data_uri(pixels) for name, pixels in pictures.items()},
                "levels": {"conditional": levels(conditional), "unconditional": levels(unconditional)},
            }
        )
    sample = sample_and_read(pipe, settings, range(row, row + 1))
    return json.dumps({"guidance": settings.guidance, "steps": steps, "sample": sample.to_json()})
