"""Working behind a reverse proxy, and on a machine whose own requests go through one."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.request import getproxies

from starlette.routing import Match, Route
from starlette.types import Scope

GUESSED_ROOT = re.compile(rb'const root = "[^"]*";')  # in Gradio's index.html, before any script reads the config
TRUE_ROOT = b"const root = gradio_config.root = new URL('.', document.baseURI).href.slice(0, -1);"


def root_from_browser(html: bytes) -> bytes:
    """Gradio guesses its public address from headers, and fetches its files there. The browser knows the address."""
    return GUESSED_ROOT.sub(TRUE_ROOT, html)


class ProxiedRoute(Route):
    """Starlette takes GRADIO_ROOT_PATH off a path even if the proxy already has, and /legible begins ours too."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        found = super().matches(scope)
        return super().matches({**scope, "root_path": ""}) if found[0] is Match.NONE else found


@contextmanager
def bypassing_proxy(*hosts: str) -> Iterator[None]:
    """Meanwhile, this process reaches `hosts` directly, whatever `http_proxy` says. Without any, all hosts."""
    proxies = getproxies()  # the system's too, which setting one variable would hide
    proxies["no"] = ",".join([proxies.get("no", ""), *(hosts or "*")])
    before = {name: os.environ.get(name) for name in (f"{kind}_proxy" for kind in proxies)}
    os.environ.update(zip(before, proxies.values(), strict=True))
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
