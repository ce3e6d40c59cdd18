"""What the page's routes have in common."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Query
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles

from pipeline.evaluation.frames import data_uri
from pipeline.evaluation.report import FIGURES
from pipeline.readers.samples import outcome
from pipeline.settings.sampling import SampleSettings
from pipeline.ui.forms import FieldError, view_from
from pipeline.ui.models import Model, Models
from pipeline.ui.proxies import ProxiedRoute
from pipeline.ui.visitors import Host, Visitor
from pipeline.ui.wording import counted, label_of, rewards_of

PREFIX = "/legible"
TOKEN_HEADER = "x-legible-token"
STATIC = Path(__file__).parent / "static"

templates = Environment(
    loader=PackageLoader("pipeline.ui"), autoescape=True, undefined=StrictUndefined, trim_blocks=True, auto_reload=False
)
templates.globals.update(data_uri=data_uri, outcome=outcome, zip=zip, figures=FIGURES)
templates.globals.update(counted=counted, label_of=label_of, rewards_of=rewards_of)


def render(template: str, **values: Any) -> str:
    return templates.get_template(f"{template}.html").render(**values)


@dataclass(frozen=True)
class Context:
    visitor: Visitor
    models: Models
    form: dict[str, str]  # every parameter as text, for the settings, whose faults are shown at their fields

    def view(self, model: Model) -> SampleSettings:
        """The settings on the page, fitted to `model`."""
        return view_from(self.form, model.info)


# These two are async only so that FastAPI spends no thread on them.
async def context_of(request: Request) -> Context:
    return request.state.context


Call = Annotated[Context, Depends(context_of)]


async def model_named(call: Call, checkpoint: str) -> Model:
    return call.visitor.model(checkpoint)


NamedModel = Annotated[Model, Depends(model_named)]
Index = Annotated[int, Query(ge=0, lt=10**9)]
RunId = Annotated[str, Query(alias="run")]
Handler = Callable[..., Any]


class PageRoute(ProxiedRoute, APIRoute):
    """Serves `handler` under its name, and words its errors for whoever asked."""

    def __init__(self, handler: Handler, method: str, host: Host, models: Models) -> None:
        self.host, self.models = host, models
        super().__init__(f"{PREFIX}/{handler.__name__}", handler, methods=[method], include_in_schema=False)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        answer, can_be_given_up = super().get_route_handler(), inspect.iscoroutinefunction(self.endpoint)

        async def respond(request: Request) -> Response:
            if TOKEN_HEADER not in request.headers:  # not a cookie, which every other port of this machine would get
                return JSONResponse({"error": f"The {TOKEN_HEADER} header is missing"}, 403)
            visitor = self.host.visitor(request.headers[TOKEN_HEADER])
            request.state.context = Context(visitor, self.models, dict(request.query_params))
            try:
                response = await (while_connected(request, answer(request)) if can_be_given_up else answer(request))
            except RequestValidationError as error:
                fault = error.errors()[0]
                return JSONResponse({"error": f"{fault['loc'][-1]}: {fault['msg']}", "field": ""}, 400)
            except Exception as error:
                field = error.field if isinstance(error, FieldError) else ""
                return JSONResponse({"error": visitor.explain(error), "field": field}, 400)
            response.headers["cache-control"] = "no-store"
            return response

        return respond


def static_route() -> Route:
    """Not a Mount, which loses its files when GRADIO_ROOT_PATH is set."""
    files = StaticFiles(directory=STATIC)

    async def endpoint(request: Request) -> Response:
        response = await files.get_response(request.path_params["name"], request.scope)
        response.headers["cache-control"] = "no-cache"  # or after an upgrade, old scripts would meet the new server
        return response

    return ProxiedRoute(f"{PREFIX}/static/{{name}}", endpoint, include_in_schema=False)


async def while_connected(request: Request, work: Awaitable[Response]) -> Response:
    """Give up `work`, and so its place in the job queue, if the browser does."""

    async def disconnection() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    task, watcher = asyncio.ensure_future(work), asyncio.ensure_future(disconnection())
    try:
        await asyncio.wait([task, watcher], return_when=asyncio.FIRST_COMPLETED)
        return task.result() if task.done() else Response()
    finally:
        task.cancel()
        watcher.cancel()
