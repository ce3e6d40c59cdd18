"""The named endpoints for `gradio_client`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gradio as gr

from pipeline.errors import EXPECTED, InputError, explain
from pipeline.evaluation.frames import data_uri
from pipeline.settings.finetune import FinetuneConfig
from pipeline.settings.sampling import SampleSettings
from pipeline.ui import studio
from pipeline.ui.jobs import Priority
from pipeline.ui.models import Models
from pipeline.ui.visitors import Host, Visitor

DEFAULTS = SampleSettings()
INTERACTIVE_SAMPLES = 100  # a larger request waits behind people's sliders


def add_endpoints(host: Host, models: Models) -> None:
    @contextmanager
    def visiting(request: gr.Request | None, token: str) -> Iterator[Visitor]:
        assert request is not None
        visitor = host.visitor(str(token or request.session_hash or ""))
        try:
            yield visitor
        except EXPECTED as error:
            raise gr.Error(visitor.redact(explain(error)), print_exception=False) from None

    async def sample(
        checkpoint: str = "base",
        digits: str = "0-9",
        count: int = DEFAULTS.count,
        guidance: float = DEFAULTS.guidance,
        seed: int = DEFAULTS.seed,
        settings: dict | None = None,
        token: str = "",
        request: gr.Request | None = None,
    ) -> list[dict]:
        """Write `count` of each digit and read them. `settings` takes method, sampler, steps and the interval."""
        with visiting(request, token) as visitor:
            chosen = SampleSettings(**merged(settings, digits=digits, count=count, guidance=guidance, seed=seed))
            priority = Priority.NOW if len(chosen.labels) <= INTERACTIVE_SAMPLES else Priority.SOON
            frame = await models.frame(visitor.model(str(checkpoint)), chosen, priority)
        samples = zip(frame.digits, frame.texts, frame.images, strict=True)
        return [{"digit": digit, "label": text, "image": data_uri(image)} for digit, text, image in samples]

    def finetune(
        checkpoint: str = "base",
        digits: str = "0-9",
        seconds: float | None = None,
        seed: int = 0,
        name: str = "",
        settings: dict | None = None,
        token: str = "",
        request: gr.Request | None = None,
    ) -> str:
        """Queue a run and return its id, which also names its checkpoint. `settings` takes any other setting."""
        with visiting(request, token) as visitor:
            if seconds is None:
                seconds = visitor.default_seconds
            config = FinetuneConfig(**merged(settings, digits=digits, seconds=seconds, seed=seed))
            return visitor.start(str(checkpoint), config, str(name or ""))

    def run_status(run: str, token: str = "", request: gr.Request | None = None) -> dict:
        """A run's status, place in the queue, time left and latest metrics."""
        with visiting(request, token) as visitor:
            return studio.status(visitor, visitor.run(str(run)))

    def stop(run: str, token: str = "", request: gr.Request | None = None) -> dict:
        """Ask a run to stop. It keeps what it has learned."""
        with visiting(request, token) as visitor:
            visitor.stop(str(run))
            return studio.status(visitor, visitor.run(str(run)))

    for endpoint in (sample, finetune, run_status, stop):
        gr.api(endpoint, api_name=endpoint.__name__, queue=False)


def merged(settings: Any, **named: Any) -> dict[str, Any]:
    if not isinstance(settings, dict | None):
        raise InputError("settings should be a dictionary")
    return named | (settings or {})
