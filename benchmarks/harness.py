"""The real app in a process of its own, and a real browser. The tests use these too."""

import os
import secrets
import shutil
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil
from playwright.sync_api import Browser, sync_playwright

ROOT = Path(__file__).parents[1]
SECRET = secrets.token_hex(16)  # the owner's, unless `serving` is given another LEGIBLE_SECRET
UNUSED_FEATURES = [
    # Chromium draws its own address bar for each new window, even headless, which costs as much as our page.
    *("InitialWebUI", "PreloadTopChromeWebUI", "WebUIOmniboxPopup", "WebUIOmniboxAimPopup"),
    "SpareRendererForSitePerProcess",
    # From Playwright's own list, which this one replaces.
    *("DialMediaRouteProvider", "HttpsUpgrades", "MediaRouter", "OptimizationHints", "PaintHolding", "Translate"),
]
CHROMIUM_FLAGS = [
    *("--disable-background-networking", "--disable-component-update", "--disable-quic"),
    f"--disable-features={','.join(UNUSED_FEATURES)}",
]


@dataclass(frozen=True)
class Server:
    url: str
    process: psutil.Popen
    home: Path
    client: httpx.Client

    @property
    def owners_url(self) -> str:
        return f"{self.url}/#secret={SECRET}"

    @property
    def printed(self) -> str:
        return (self.home / "stdout.txt").read_text()

    def call(self, method: str, name: str, token: str = SECRET, /, **query: Any) -> httpx.Response:
        """One of the page's own routes, as the owner unless given another token."""
        return self.client.request(method, f"/legible/{name}", params=query, headers={"x-legible-token": token})

    def sample(self, digits: str = "0-9", count: int = 4, guidance: float = 2, seed: int = 0) -> httpx.Response:
        """`/sample`, by a plain POST."""
        arguments = ["base", digits, count, guidance, seed, None, ""]
        return self.client.post("/gradio_api/run/sample", json={"data": arguments}).raise_for_status()

    def worker(self) -> psutil.Process | None:
        for child in self.process.children():
            with suppress(psutil.Error):
                if "pipeline.runs.worker" in child.cmdline():
                    return child
        return None

    def kill(self) -> None:
        with suppress(psutil.Error):
            for process in (self.process, *self.process.children(recursive=True)):
                with suppress(psutil.Error):
                    process.kill()
        self.process.wait()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def serving(home: Path, *arguments: str | Path, script: Path = ROOT / "app.py", **variables: str) -> Iterator[Server]:
    port = free_port()
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    env = {**os.environ, "LEGIBLE_HOME": str(home), "TMPDIR": str(home / "tmp"), "LEGIBLE_SECRET": SECRET, **variables}
    with (home / "stdout.txt").open("w") as stdout:
        process = psutil.Popen([sys.executable, script, "--port", str(port), *arguments], env=env, stdout=stdout)
    url = f"http://127.0.0.1:{port}"
    server = Server(url, process, home, httpx.Client(base_url=url, timeout=120, trust_env=False))
    try:
        while not answers(server):
            if process.poll() is not None:
                raise RuntimeError("The app ended before it served a page")
            time.sleep(0.05)
        yield server
    finally:
        server.client.close()
        server.kill()


def answers(server: Server) -> bool:
    with suppress(httpx.TransportError):
        return server.client.get("/").is_success
    return False


@contextmanager
def chromium() -> Iterator[Browser]:
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)
