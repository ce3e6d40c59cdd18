import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from benchmarks.harness import chromium, serving
from pipeline import FinetuneConfig
from pipeline.runs.run import Run, new_id
from pipeline.runs.store import RunStore
from tests.support import QUICK, wait_until
from tests.ui.looking import LONG_NAME
from tests.ui.tiny_models import save_colour, save_unconditional

expect.set_options(timeout=60_000)

# The slider's other stops are most of what a page costs the server, and few tests look at them.
WITHOUT_OTHER_STOPS = """{
    const real = fetch;
    window.fetch = (url, options) => String(url).includes("fill=true") && !options.signal.aborted
        ? new Promise((_, reject) => options.signal.addEventListener("abort", () => reject(options.signal.reason)))
        : real(url, options);
}"""


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    """If it ever calls another host, the last test that uses it fails."""
    home = tmp_path_factory.mktemp("app")
    offered = [save_colour(home / "colour"), save_colour(home / "unjudged", classifiers=False)]
    offered = ["base", *offered, save_unconditional(home / "unconditional")]
    (programs := home / "bin").mkdir()  # so that a test can take Tesseract away
    (programs / "tesseract").symlink_to(shutil.which("tesseract"))
    script = Path(__file__).with_name("watched_app.py")
    with serving(home, "--checkpoint", *offered, script=script, PATH=str(programs)) as server:
        yield server
    assert not (outside := server.home / "outside").exists(), outside.read_text()


@pytest.fixture
def owners_run(app, pipe):
    """The id of a run on the owner's store, which no worker had to train."""
    store, id = RunStore(app.home / "runs"), new_id()
    store.place(id).create(id, pipe, FinetuneConfig(), "/home/owner/private").release()
    yield id
    store.delete(id)


@pytest.fixture(scope="session")
def named_run(app):
    """A finished run of the owner's, with the longest name that a run can have."""
    id = app.call("POST", "start", checkpoint="base", name=LONG_NAME, iterations=1, **QUICK).json()
    wait_until(lambda: not Run(app.home / "runs" / id).busy())
    return id


@contextmanager
def visiting(browser):
    """Opens a page in a new browser profile. A script error or a request to another host fails the test."""
    contexts, faults = [], []

    def check(request):
        if request.url.startswith("http") and urlsplit(request.url).hostname not in ("127.0.0.1", "localhost"):
            faults.append(request.url)

    def visit(url, all_stops=False, script=None, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        if not all_stops:
            page.add_init_script(WITHOUT_OTHER_STOPS)
        if script:
            page.add_init_script(script)
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", check)
        page.goto(url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def visit(browser):
    with visiting(browser) as visit:
        yield visit


@pytest.fixture(scope="module")
def stay(browser):
    """Like `visit`, for a page that a module's tests share."""
    with visiting(browser) as visit:
        yield visit
