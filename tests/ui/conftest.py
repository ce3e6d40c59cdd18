from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.harness import chromium, serving

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    """If it ever calls another host, the last test that uses it fails."""
    with serving(tmp_path_factory.mktemp("app"), script=Path(__file__).with_name("watched_app.py")) as server:
        yield server
    assert not (outside := server.home / "outside").exists(), outside.read_text()


@pytest.fixture
def visit(browser):
    """Opens a page as a new visitor. A script error or a request to another host fails the test."""
    contexts, faults = [], []

    def visit(url, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith("http") and "//127.0.0.1:" not in r.url and faults.append(r.url))
        page.goto(url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
