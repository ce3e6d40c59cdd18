"""Lines of text, for the page's box and for the endpoint."""

import asyncio
from functools import partial
from typing import Any

import numpy as np
import torch

from pipeline.errors import InputError
from pipeline.evaluation.frames import data_uri
from pipeline.readers import tesseract
from pipeline.ui.costs import check_work, step_cost
from pipeline.ui.forms import FieldError
from pipeline.ui.jobs import Priority
from pipeline.ui.models import JOB_SIZE, Model, Models
from pipeline.ui.web import Call, NamedModel
from pipeline.writing.line import SETTINGS, Line, read_line
from pipeline.writing.text import spell


async def line(call: Call, model: NamedModel, text: str) -> dict[str, Any]:
    settings = call.view(model).model_dump(include=set(SETTINGS))
    try:
        spell(text, model.info.images)
    except InputError as error:
        raise FieldError("text", str(error)) from None
    return await written_line(call.models, model, text, settings, Priority.NEXT)


async def written_line(
    models: Models, model: Model, text: str, settings: dict[str, Any], priority: Priority
) -> dict[str, Any]:
    """Its picture and what is read in it, which never part. It is drawn in short jobs, as a gallery is."""
    line = Line.of(text, model.info, settings)
    check_work(model.info, len(line.labels), line.options.steps)

    def draw(first: int) -> torch.Tensor:
        return line.draw(model.pipe(), slice(first, first + size))

    def finish() -> dict[str, Any]:
        picture = line.picture(torch.cat(parts))
        label = read_line(picture) if line.spec.alphabet and tesseract.executable() else None
        right = None if label is None else line.is_read_as(label)
        return {"text": line.text, "label": label, "right": right, "image": data_uri(np.asarray(picture))}

    size = max(1, JOB_SIZE // step_cost(model.info))
    starts = range(0, len(line.labels), size)
    parts = await asyncio.gather(*(models.jobs.result((model, line, i), partial(draw, i), priority) for i in starts))
    return await models.jobs.result((model, line), finish, priority)
