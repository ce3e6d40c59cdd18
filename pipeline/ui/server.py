"""Starting the app."""

import asyncio
import os
import warnings
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from starlette.middleware import Middleware

from pipeline.errors import EXPECTED, InputError
from pipeline.runs.store import visitors_store
from pipeline.system.devices import choose_device, on_zerogpu
from pipeline.ui import catalogue, checks, downloads, galleries, game, identity, inspector, studio, tradeoff, writing
from pipeline.ui.editing import EditPage
from pipeline.ui.forms import view_from
from pipeline.ui.how import arithmetic, maps, update
from pipeline.ui.jobs import Priority
from pipeline.ui.kinds import kind_of
from pipeline.ui.limits import LIMITS
from pipeline.ui.models import Models
from pipeline.ui.page import build_page, head
from pipeline.ui.proxies import bypassing_proxy, root_from_browser
from pipeline.ui.resting import slow_polling, without_stopwatch
from pipeline.ui.secret import owners_secret, welcome
from pipeline.ui.theme import THEME
from pipeline.ui.visitors import Host
from pipeline.ui.web import Handler, PageRoute, static_route

EXPIRY_CHECK_SECONDS = 600
HANDLERS: dict[str, list[Handler]] = {
    "GET": [
        *(identity.is_owner, identity.ping, catalogue.checkpoints, checks.check_view, checks.check_run),
        *(galleries.frame, galleries.sheets, galleries.reproduce, inspector.inspect, tradeoff.tradeoff),
        *(studio.watch, studio.snapshots, studio.animation, studio.compare),
        *(downloads.download, writing.line),
        *(game.game_status, game.game_dozen, game.game_taste, game.game_picks),
        *(arithmetic.arithmetic, maps.class_map, maps.cloud, maps.journey, update.update),
    ],
    "POST": [studio.start, studio.stop, studio.resume, studio.rename, studio.delete, game.game_next, game.game_undo],
}


def serve(address: str | None, port: int | None, share: bool, offered: Sequence[str], device: str) -> None:
    address = address or os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1")
    if port is not None and not 0 < port < 65536:
        raise InputError(f"port cannot be {port}: it should be from 1 to 65535")
    # On ZeroGPU the CUDA that torch reports exists only inside a fine-tune.
    host, models = Host(owners_secret(), "cpu" if on_zerogpu() else str(choose_device(device)), offered), Models()
    routes = [static_route(), *(PageRoute(each, verb, host, models) for verb in HANDLERS for each in HANDLERS[verb])]

    @asynccontextmanager
    async def lifespan(app: object) -> AsyncIterator[None]:
        task = asyncio.create_task(keep_house(host, models))
        yield
        task.cancel()

    # FastAPI says this to Gradio, and our users can do nothing about it.
    warnings.filterwarnings("ignore", r"The `\w+_url` parameter is deprecated", module="gradio")
    page = build_page(host, models).queue(max_size=256)  # ZeroGPU's default is 1
    slow_polling(page)
    edits = Middleware(EditPage, [root_from_browser, without_stopwatch])
    # Gradio calls its own server as it starts. Only a share link needs another host, and so perhaps the proxy.
    direct = ("localhost", address.strip("[]")) if share else ()
    try:
        with bypassing_proxy(*direct):
            _, url, _ = page.launch(
                server_name=address,
                server_port=port,
                share=share,
                quiet=True,  # the address that Gradio prints is a visitor's
                prevent_thread_lock=True,
                ssr_mode=False,
                theme=THEME,
                head=head(),
                footer_links=["api"],
                run_history=False,
                enable_monitoring=False,
                max_file_size=1,  # nothing here takes an upload
                app_kwargs={"routes": routes, "lifespan": lifespan, "middleware": [edits]},
            )
    except OSError as error:
        where = f"port {port}" if port else "any of its usual ports"
        raise InputError(f"Cannot listen on {address} at {where}: it is busy, or not this machine's") from error
    print(welcome(url, host.secret), flush=True)
    page.block_thread()


async def keep_house(host: Host, models: Models) -> None:
    """Have the first view and the worker ready, then expire visitors' runs."""

    async def draw(name: str) -> None:
        model = host.model(name)
        await models.frame(model, view_from(kind_of(model.info).view, model.info), Priority.NOW)

    await asyncio.gather(*map(draw, host.opening.values()), return_exceptions=True)  # the page will report them
    host.queue.warm_worker()
    while True:
        with suppress(*EXPECTED):
            await asyncio.to_thread(visitors_store().expire, LIMITS.hours_kept * 3600)
        await asyncio.sleep(EXPIRY_CHECK_SECONDS)
