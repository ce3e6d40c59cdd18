import base64
import io
import subprocess
import sys
import zipfile

import numpy as np
import psutil
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from PIL import Image
from playwright.sync_api import expect

from benchmarks.harness import serving
from pipeline import DigitPipeline, SampleSettings, read_digits
from pipeline.diffusion.checkpoint import WEIGHTS
from pipeline.locations import CHECKPOINTS
from pipeline.runs.run import Run
from pipeline.ui.visitors import LIMITS
from tests.support import QUICK, wait_until
from tests.ui.looking import alike, expect_gallery, expect_status


def connect(app):
    return Client(app.url, verbose=False, analytics_enabled=False)


def settled(client, id, **options):
    return wait_until(lambda: not (s := client.predict(id, **options, api_name="/run_status"))["busy"] and s)


def test_sample_gives_the_images_of_the_python_call(app, pipe):
    reply = connect(app).predict(checkpoint="base", digits="035", count=11, guidance=2.0, seed=0, api_name="/sample")
    files = (base64.b64decode(sample["image"].removeprefix("data:image/png;base64,")) for sample in reply)
    images, settings = (
        np.stack([Image.open(io.BytesIO(file)) for file in files]),
        SampleSettings(digits="035", count=11),
    )
    assert alike(images, pipe.sample(settings).numpy())
    assert [(s["digit"], s["label"]) for s in reply] == list(zip(settings.labels, read_digits(images), strict=True))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"checkpoint": str(CHECKPOINTS / "base")}, "no checkpoint or run"),
        ({"checkpoint": "someone/model"}, "no checkpoint or run"),
        ({"count": 101}, "at most 1000"),
        ({"settings": {"steps": 51}}, "50 steps"),
        ({"guidance": -1}, "guidance cannot be -1"),
    ],
)
def test_the_server_refuses(app, arguments, cause):
    with pytest.raises(AppError, match=cause):
        connect(app).predict(**arguments, api_name="/sample")


def test_a_killed_worker_interrupts_its_run_and_the_queue_goes_on(app):
    client = connect(app)
    long, short, dropped = (
        client.predict(seconds=seconds, settings=QUICK, api_name="/finetune") for seconds in (600, 1, 1)
    )
    waiting = client.predict(dropped, api_name="/run_status")
    assert (waiting["status"], waiting["place"]) == ("queued", 2)
    assert waiting["wait"] > 500
    assert client.predict(dropped, api_name="/stop")["status"] == "stopped"
    wait_until(lambda: client.predict(long, api_name="/run_status")["metrics"]["iteration"])
    app.worker().kill()
    killed = settled(client, long)
    assert (killed["status"], killed["message"]) == ("interrupted", "The worker process died.")
    assert client.predict(long, count=1, api_name="/sample")
    assert settled(client, short)["status"] == "finished"


def test_an_app_killed_during_a_save_resumes_to_the_same_weights(home, visit):
    settings = {"checkpoint": "base", "iterations": 30, **QUICK}
    with serving(home) as app:
        run = Run(home / "runs" / app.call("POST", "start", **settings).json())
        worker, scratch = wait_until(app.worker), run.folder / ".partial-training.safetensors"
        wait_until(run.group)
        while not scratch.exists():
            assert run.stored().status == "running"
        worker.suspend()
        app.kill()
    DigitPipeline.from_pretrained(run.folder)
    with serving(home) as app:
        page = visit(f"{app.url}/?after={run.folder.name}")
        expect_status(page, "interrupted")
        page.get_by_role("button", name="Resume").click()
        expect_status(page, "finished")
        unbroken = app.call("POST", "start", **settings).json()
        settled(connect(app), unbroken)
        assert (run.folder / WEIGHTS).read_bytes() == (home / "runs" / unbroken / WEIGHTS).read_bytes()

        worker = app.worker()
        app.process.kill()
        wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_a_proxy_in_front_of_loopback_does_not_show_local_runs(app):
    id = app.call("POST", "start", checkpoint="base", iterations=1, **QUICK).json()
    assert id in app.call("GET", "checkpoints").json()["entries"]
    for headers in ({"x-forwarded-for": "192.0.2.1"}, {"host": "legible.example"}):
        reply = app.client.get("/legible/checkpoints", headers={"x-legible-token": "a-test-token", **headers})
        assert list(reply.json()["entries"]) == ["base", "tuned"]
    assert app.client.post("/legible/delete", params={"run": id}).status_code == 403
    settled(connect(app), id)


def test_a_busy_port_is_one_line(app):
    command = [sys.executable, "-m", "pipeline", "app", "--port", app.url.rpartition(":")[2]]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert said.startswith("legible: Cannot listen")
    assert said.count("\n") == 1


@pytest.fixture(scope="module")
def public(tmp_path_factory):
    home = tmp_path_factory.mktemp("public")
    DigitPipeline.from_pretrained("tuned").save_pretrained(home / "prepared")
    with serving(home, "--checkpoint", str(home / "prepared"), SPACE_ID="someone/legible") as server:
        yield server


def test_two_visitors(public, visit):
    ann, bo = visit(public.url), visit(public.url)
    expect(ann.get_by_label("Seconds", exact=True)).to_have_value("20")
    ann.locator("#start").click()
    expect_status(ann, "running")
    id = ann.get_by_label("After checkpoint").input_value()
    ann.locator("#start").click()
    expect(ann.get_by_text("You already have a run going")).to_be_visible()

    bo.reload()
    expect(bo.get_by_label("After checkpoint").locator("option")).to_have_text(["base", "tuned", "prepared"])
    bo.get_by_label("Seed").first.fill("77")
    expect_gallery(bo, "before", "base", seed=77)
    ann.get_by_text("Link and code").click()
    link = ann.locator("[data-code=link]").inner_text()
    assert str(public.home) not in ann.content()
    bo.goto(link)
    expect(bo.locator("[data-status]")).to_be_visible()
    expect(bo.get_by_role("button", name="Stop")).to_have_count(0)

    shared = bo.get_by_label("After checkpoint").input_value()
    for method, name in (("GET", "watch"), ("GET", "snapshots"), ("GET", "animation"), ("GET", "frame")):
        for guess, status in ((id, 400), (f"{id}.guess", 400), (shared, 200)):
            assert public.call(method, name, run=guess, checkpoint=guess, since=0).status_code == status
    for method, name in (("POST", "stop"), ("POST", "resume"), ("POST", "delete"), ("GET", "download")):
        assert "only its owner" in public.call(method, name, run=shared).json()["error"]
        assert "no checkpoint or run" in public.call(method, name, run=id).json()["error"]

    token = ann.evaluate("localStorage['legible-token']")
    public.call("POST", "stop", token, run=id)
    settled(connect(public), id, token=token)
    with zipfile.ZipFile(io.BytesIO(public.call("GET", "download", token, run=id).content)) as archive:
        assert not [name for name in archive.namelist() if "/." in name]


def test_a_visitors_limits(public):
    client = connect(public)
    for settings, cause in (
        ({"seconds": 121}, "120 at most"),
        ({"recipe": "original", "seconds": 31}, "30 at most"),
        ({"iterations": 9}, "in seconds"),
        ({"group_size": 256}, "4096"),
    ):
        with pytest.raises(AppError, match=cause):
            client.predict(settings=settings, api_name="/finetune")
    blocker = public.call("POST", "start", checkpoint="base", seconds=120, **QUICK).json()
    for _ in range(LIMITS.runs_kept):
        client.predict(id := client.predict(api_name="/finetune"), api_name="/stop")
    public.call("POST", "stop", run=blocker)
    with pytest.raises(AppError, match="Delete one"):
        client.predict(api_name="/finetune")
    with pytest.raises(AppError, match="no checkpoint or run"):
        connect(public).predict(id, api_name="/run_status")
    with (public.home / "visitors" / id / "large").open("wb") as sparse:
        sparse.truncate(LIMITS.disk_bytes)
        with pytest.raises(AppError, match="space for runs is full"):
            connect(public).predict(api_name="/finetune")
        sparse.truncate(0)
