"""The routes that check a form as it is filled in, so that every rule and its wording stand only on the server."""

from functools import partial
from typing import Any

from pipeline.errors import EXPECTED, InputError
from pipeline.runs.run import checked_name
from pipeline.settings.classes import format_classes
from pipeline.settings.finetune import FinetuneConfig
from pipeline.settings.model import ModelInfo
from pipeline.settings.sampling import SampleSettings
from pipeline.ui.costs import check_request
from pipeline.ui.fields import field_of
from pipeline.ui.forms import FieldError, Form, run_from, sifted, unused_by, view_from
from pipeline.ui.web import Call, NamedModel


def chosen_classes(labels: tuple[int, ...], info: ModelInfo) -> dict[str, Any]:
    """For static/chips.js. Empty text means all."""
    return {"labels": labels, "text": "" if labels == info.images.labels else format_classes(labels, info.images)}


def check_view(call: Call, model: NamedModel, drawn: bool = False) -> dict[str, Any]:
    """With `drawn`, the settings must also make a gallery that one request can draw."""
    info = model.info

    def affordable(form: Form) -> SampleSettings:
        settings = view_from(form, info)
        try:
            check_request(info, settings)
        except InputError as error:
            raise FieldError("steps" if settings.steps > info.steps else "classes", str(error)) from None
        return settings

    try:
        settings, problems = sifted(affordable if drawn else partial(view_from, info=info), call.form)
    except FieldError as error:  # too many classes, even with none named
        return {"problems": {error.field: str(error)}, "classes": None}
    return {"problems": problems, "classes": chosen_classes(settings.chosen, info)}


def check_run(call: Call, model: NamedModel, checkpoint: str, name: str = "", admit: bool = False) -> dict[str, Any]:
    """What Start would train. With `admit`, also whether the server would take it now."""
    visitor = call.visitor
    config, problems = sifted(partial(run_from, info=model.info, seconds=visitor.page_seconds), call.form)
    try:
        checked_name(name)
    except InputError as error:
        problems["name"] = str(error)
    try:
        visitor.check_from_page(model.info, config)
        if admit:
            visitor.admit(checkpoint, config)
    except EXPECTED as error:
        problems.setdefault(error.field if isinstance(error, FieldError) else "", visitor.explain(error))
    return {
        "problems": problems,
        "classes": chosen_classes(config.chosen, model.info),
        "values": config.model_dump(exclude={"classes"}),
        "unused": sorted(unused_by(config.recipe, model.info)),
        "lesson": " ".join(field_of(FinetuneConfig, name).help for name in config.reward_weights),
    }
