"""All that the page needs to know about a model. Two that agree in it are of a kind, and can stand side by side."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from pipeline.data.spec import ImageSpec
from pipeline.settings.classes import format_classes
from pipeline.settings.finetune import FinetuneConfig
from pipeline.settings.model import ModelInfo
from pipeline.settings.options import METHODS
from pipeline.settings.recipes import RECIPES
from pipeline.settings.rewards import NEEDS
from pipeline.settings.sampling import GALLERY_SIZE, SampleSettings
from pipeline.ui.costs import FOREIGN_FACTOR, LARGEST_GALLERY, step_cost
from pipeline.ui.forms import OWN_SAMPLER
from pipeline.ui.wording import noun_for_classes, words_for

GUIDANCE_CONTROLS = ("guidance", "method", "interval_low", "interval_high")
NOT_PRESET = {"classes", "seconds", "iterations", "recipe"}
SHORT_TEXT, LONGEST_HINT = 12, 200

Properties = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Kind:
    """static/kind.js is given these fields."""

    images: tuple[tuple[int, ...], tuple[str, ...]]  # their shape and classes
    view: dict[str, Any]  # the sampling settings that it opens with
    controls: Properties  # of Gradio's controls, by setting; "taught" is the field for the classes to teach
    presets: Properties  # a run's settings, by recipe
    methods: list[str]  # of guidance
    fill_stops: bool  # whether to draw the slider's other stops before they are asked for
    words: dict[str, str]

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(json.dumps(self.to_json()).encode()).hexdigest()[:12]

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


@lru_cache(256)
def kind_of(info: ModelInfo) -> Kind:
    images, guided = info.images, info.has("null label")
    methods = [name for name in METHODS if guided and (name != "classifier" or info.has("classifiers"))]
    view = SampleSettings().fitted(info).model_dump(exclude={"count", "seed"})
    return Kind(
        images=(images.shape, images.classes),
        view=view | {"classes": classes_shown(images.labels, images), "sampler": OWN_SAMPLER},
        controls=controls_for(info, methods),
        presets={recipe: preset(recipe, info).model_dump(exclude=NOT_PRESET) for recipe in RECIPES},
        methods=methods,
        fill_stops=guided and step_cost(info) < FOREIGN_FACTOR,
        words=words_for(info),
    )


def classes_shown(labels: Sequence[int], images: ImageSpec) -> str:
    """As many of them as suit a gallery, as text for the field. Empty means all."""
    shown = tuple(labels if len(labels) <= LARGEST_GALLERY else labels[:GALLERY_SIZE])
    text = format_classes(shown, images)
    return "" if shown == images.labels and len(text) > SHORT_TEXT else text


def controls_for(info: ModelInfo, methods: list[str]) -> Properties:
    images = info.images
    noun = noun_for_classes(images).capitalize()
    # Names go in the placeholder, which is plain text. Gradio renders a control's `info` as Markdown.
    names = f"All: {format_classes(images.labels, images):.{LONGEST_HINT}}"
    advice = "Such as 5, 035, A,B or 0-9." if images.alphabet else "Names and commas. Empty is all."
    classes = {"visible": bool(images.classes), "placeholder": names, "info": advice}
    controls: Properties = {name: {"visible": bool(methods)} for name in GUIDANCE_CONTROLS}
    controls["method"]["choices"] = [(name, name) for name in methods or METHODS]
    controls |= {name: {"visible": info.has(need)} for name, need in NEEDS.items()}
    return controls | {
        "classes": classes | {"label": noun},
        "taught": classes | {"label": f"{noun} to teach", "value": info.first_lesson or ""},
    }


def preset(recipe: str, info: ModelInfo) -> FinetuneConfig:
    """Start must have something to teach, and the jpeg reward suits any model."""
    config = FinetuneConfig(recipe=recipe).fitted(info)
    return config if config.reward_weights else config.replace(jpeg=1)
