"""The text of the page's fields, as settings."""

from collections.abc import Mapping
from typing import Any

from pipeline.settings.base import ClassSettings
from pipeline.settings.finetune import FinetuneConfig
from pipeline.settings.model import ModelInfo
from pipeline.settings.sampling import SampleSettings

OWN_SAMPLER = "own"
LEFT_TO_MODEL = {"classes": "", "digits": "", "sampler": OWN_SAMPLER}


def given(kind: type[ClassSettings], form: Mapping[str, Any]) -> dict[str, Any]:
    names = {*kind.model_fields, "digits"} & form.keys()
    return {name: form[name] for name in names if str(form[name]).strip() != LEFT_TO_MODEL.get(name)}


def view_from(form: Mapping[str, Any], info: ModelInfo) -> SampleSettings:
    """What a gallery of that model shows."""
    return SampleSettings(**given(SampleSettings, form)).fitted(info).for_gallery()


def config_from(form: Mapping[str, Any]) -> FinetuneConfig:
    return FinetuneConfig(**given(FinetuneConfig, form))
