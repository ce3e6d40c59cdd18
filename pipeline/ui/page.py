"""The page's layout. Gradio's controls feed static/view.js, and each tab's script draws what they ask for."""

import json
from importlib.resources import files
from typing import Any, get_args

import gradio as gr

from pipeline.settings.base import Settings
from pipeline.settings.finetune import FinetuneConfig
from pipeline.settings.options import METHODS, Sampler
from pipeline.settings.recipes import RECIPES
from pipeline.settings.rewards import NEEDS
from pipeline.settings.sampling import SampleSettings
from pipeline.system.devices import on_zerogpu
from pipeline.ui.api import add_endpoints
from pipeline.ui.costs import MAX_STEPS
from pipeline.ui.forms import OWN_SAMPLER
from pipeline.ui.kinds import NOT_PRESET, Kind, kind_of
from pipeline.ui.limits import LIMITS
from pipeline.ui.models import Models
from pipeline.ui.visitors import Host, pair_for
from pipeline.ui.web import render

SLIDER = {"minimum": 0, "maximum": 10, "step": 0.5}
SAMPLERS = [("the model's own", OWN_SAMPLER), *((name, name) for name in get_args(Sampler))]
LATEX: Any = [{"left": "$$", "right": "$$", "display": True}, {"left": "$", "right": "$", "display": False}]


def described(settings: type[Settings], name: str, **overrides: Any) -> dict[str, Any]:
    field = settings.model_fields[name]
    label = name.upper() if name in ("ocr", "kl", "jpeg") else name.replace("_", " ").capitalize()
    return {"label": label, "info": field.description, "value": field.default, "interactive": True, **overrides}


def view_control(kind: Kind, name: str, **overrides: Any) -> dict[str, Any]:
    """As the first model has it. static/controls.js changes it for another."""
    return described(SampleSettings, name, value=kind.view[name], **kind.controls.get(name, {}), **overrides)


def run_control(kind: Kind, name: str) -> dict[str, Any]:
    value = kind.presets[FinetuneConfig().recipe][name]
    return described(FinetuneConfig, name, value=value, **kind.controls.get(name, {}))


def panel(name: str, **values: Any) -> gr.HTML:
    """templates/NAME.html, brought to life by `mount` in static/NAME.js."""
    script = f"import(new URL('legible/static/{name}.js', document.baseURI)).then(m => m.mount(element, trigger))"
    return gr.HTML(render(name, **values), js_on_load=script, apply_default_css=False, elem_classes="legible")


def article(name: str) -> None:
    text = files("pipeline.ui").joinpath("templates", f"{name}.md").read_text(encoding="utf-8")
    gr.Markdown(text, latex_delimiters=LATEX, elem_classes="article")


def build_page(host: Host, models: Models) -> gr.Blocks:
    kind = kind_of(host.model(host.opening["before"]).info)
    with gr.Blocks(title="Legible", analytics_enabled=False, fill_width=True) as page:
        header = panel(
            "header",
            defaults={**kind.view, "seed": SampleSettings().seed, **host.opening},
            digit_models=pair_for("base"),
            kind=kind,
            recipe=FinetuneConfig().recipe,
            slider=SLIDER,
            seconds=LIMITS.default_seconds,
            device=host.device,
            zerogpu=on_zerogpu(),
        )
        view: dict[str, Any] = {}
        form: dict[str, Any] = {}
        with gr.Row(elem_id="controls"):
            slider = view_control(kind, "guidance", label="Guidance scale, w", **SLIDER)
            view["guidance"] = gr.Slider(**slider, scale=4, min_width=300, elem_id="guidance")
            view["classes"] = gr.Textbox(**view_control(kind, "classes"), scale=2, min_width=140, max_lines=1)
            view["seed"] = gr.Number(**described(SampleSettings, "seed"), scale=1, min_width=140)
        with gr.Tabs():
            with gr.Tab("Before and after"):
                panel("compare", kind=kind)
                with gr.Row(elem_id="teach"):
                    fields = what_to_teach(kind)
                    buttons = {gr.Button("Start a fine-tune", variant="primary", size="lg", elem_id="start"): fields}
                panel("live")
            with gr.Tab("Methods"):
                panel("methods", methods=METHODS)
            with gr.Tab("Trade-off"):
                panel("tradeoff_tab")
            with gr.Tab("Studio"), gr.Row():
                with gr.Column(scale=1, min_width=300):
                    fields = what_to_teach(kind)
                    buttons[studio_form(kind, form)] = fields
                with gr.Column(scale=3, min_width=300):
                    panel("studio")
            with gr.Tab("How it works"), gr.Row():
                for name in ("guidance", "grpo"):
                    with gr.Column(min_width=300):
                        article(name)
        with gr.Accordion("Sampling settings", open=False), gr.Row():
            view["method"] = gr.Radio(**view_control(kind, "method"))
            view["sampler"] = gr.Radio(SAMPLERS, **view_control(kind, "sampler"))
            view["steps"] = gr.Slider(1, MAX_STEPS, step=1, **view_control(kind, "steps"))
            for name in ("interval_low", "interval_high"):
                view[name] = gr.Number(**view_control(kind, name), step=0.1)
        connect(header, view, form, buttons)
        add_endpoints(host, models)
        if on_zerogpu():
            from pipeline.ui import zerogpu

            zerogpu.connect(header, host)
    return page


def what_to_teach(kind: Kind) -> dict[str, Any]:
    """Each start button has its own pair. They share the Studio's other settings."""
    taught = described(FinetuneConfig, "classes", **kind.controls["taught"])
    seconds = described(FinetuneConfig, "seconds", value=LIMITS.default_seconds)  # until the page knows who is there
    return {"classes": gr.Textbox(**taught, max_lines=1, min_width=140), "seconds": gr.Number(**seconds, min_width=140)}


def studio_form(kind: Kind, form: dict[str, Any]) -> gr.Button:
    choices = [(f"{name}: {recipe.summary}", name) for name, recipe in RECIPES.items()]
    form["recipe"] = gr.Radio(choices, **described(FinetuneConfig, "recipe"))
    for name in NEEDS:
        low, high = FinetuneConfig.bounds(name) or (0, 1)
        form[name] = gr.Slider(low, high, step=0.1, **run_control(kind, name))
    form["name"] = gr.Textbox(label="Name", info="What to call the run. Optional.", max_lines=1)
    with gr.Accordion("Expert settings", open=False):
        for name, field in FinetuneConfig.model_fields.items():
            if field.annotation is bool:
                form[name] = gr.Checkbox(**run_control(kind, name))
            elif name not in (*NOT_PRESET, *NEEDS):
                step = 1 if field.annotation is int else field.default / 2
                form[name] = gr.Number(**run_control(kind, name), step=step)
    return gr.Button("Start with this reward", variant="primary")


def connect(
    header: gr.HTML, view: dict[str, Any], form: dict[str, Any], buttons: dict[gr.Button, dict[str, Any]]
) -> None:
    """All in the browser, so no control waits for the server."""

    def on(event: Any, inputs: Any, outputs: Any, js: str) -> None:
        event(None, inputs, outputs, js=js, api_visibility="private", show_progress="hidden")

    for name, control in view.items():
        on(control.change, control, None, f"value => {{ window.legible?.fromControl('{name}', value) }}")
    on(header.change, None, list(view.values()), f"() => window.legible.toControls({json.dumps(list(view))})")
    for button, own in buttons.items():
        fields = form | own
        on(button.click, [*fields.values()], None, f"(...v) => {{ window.legible.start({json.dumps([*fields])}, v) }}")
        on(header.input, own["seconds"], own["seconds"], "value => window.legible.toSeconds(value)")
        on(header.select, None, own["classes"], "() => window.legible.toTaught()")
    preset = {name: control for name, control in form.items() if name not in ("recipe", "name")}
    of_recipes = sorted({name for recipe in RECIPES.values() for name in (*recipe.defaults, *recipe.foreign)})
    for event, reset in ((header.select, []), (form["recipe"].change, of_recipes)):
        js = f"(recipe, ...v) => window.legible.toForm(recipe, {json.dumps([*preset])}, v, {json.dumps(reset)})"
        on(event, [form["recipe"], *preset.values()], [*preset.values()], js)
