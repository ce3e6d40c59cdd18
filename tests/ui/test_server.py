import base64
import io
import os
import re
from functools import partial

import numpy as np
import pytest
from gradio_client.exceptions import AppError
from PIL import Image

from benchmarks.harness import SECRET, serving
from pipeline import FinetuneConfig, LegiblePipeline, SampleSettings, finetune, read_digits
from pipeline.cli import main
from pipeline.diffusion.checkpoint import WEIGHTS
from pipeline.runs.run import Run
from pipeline.system.locations import CHECKPOINTS
from tests.manual import HTTP_EXAMPLES
from tests.support import QUICK, wait_until
from tests.ui.calling import connect, settled
from tests.ui.looking import alike, expect_owner, expect_status


def test_sample_gives_the_images_of_the_python_call(app, pipe):
    reply = connect(app.url).predict(
        checkpoint="base", digits="035", count=11, guidance=2.0, seed=0, api_name="/sample"
    )
    files = (base64.b64decode(sample["image"].removeprefix("data:image/png;base64,")) for sample in reply)
    images, settings = (
        np.stack([Image.open(io.BytesIO(file)) for file in files]),
        SampleSettings(digits="035", count=11).fitted(pipe.info),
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
        connect(app.url).predict(**arguments, api_name="/sample")


def test_a_killed_worker_interrupts_its_run_and_the_queue_goes_on(app):
    client = connect(app.url)
    ask = partial(client.predict, token=SECRET)
    long, short, dropped = (ask(seconds=seconds, settings=QUICK, api_name="/finetune") for seconds in (600, 1, 1))
    waiting = ask(dropped, api_name="/run_status")
    assert (waiting["status"], waiting["place"] - ask(long, api_name="/run_status")["place"]) == ("queued", 2)
    assert waiting["wait"] > 500
    assert ask(dropped, api_name="/stop")["status"] == "stopped"
    wait_until(Run(app.home / "runs" / long).group)
    app.worker().kill()
    killed = settled(client, long)
    assert (killed["status"], killed["message"]) == ("interrupted", "The worker process died.")
    assert ask(long, count=1, api_name="/sample")
    wait_until(lambda: not Run(app.home / "runs" / short).busy())
    assert settled(client, short)["status"] == "finished"


def test_after_a_kill_during_a_save_the_owner_resumes_to_the_same_weights(home, visit, pipe, tmp_path, capfd):
    def printed_secret(app):
        return wait_until(lambda: re.search(f"{app.url}/#secret=(.+)", app.printed))[1]

    settings = {"iterations": 12, **QUICK}
    with serving(home, LEGIBLE_SECRET="") as app:
        secret = printed_secret(app)
        run = Run(home / "runs" / app.call("POST", "start", secret, checkpoint="base", **settings).json())
        wait_until(run.group)
        os.mkfifo(scratch := run.folder / ".partial-training.safetensors")  # holds the worker in its next save
        with open(os.open(scratch, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe_end:
            written = wait_until(lambda: pipe_end.read(1000))
            app.kill()
    scratch.unlink()
    scratch.write_bytes(written)
    LegiblePipeline.from_pretrained(run.folder)

    with serving(home, LEGIBLE_SECRET="") as app:
        assert printed_secret(app) == secret
        page = visit(f"{app.url}/?after={run.folder.name}#secret={secret}")
        expect_owner(page)
        expect_status(page, "interrupted")
        page.get_by_role("button", name="Resume").click()
        list(finetune(pipe, FinetuneConfig(**settings), out=tmp_path / "unbroken"))
        expect_status(page, "finished")
        assert (run.folder / WEIGHTS).read_bytes() == (tmp_path / "unbroken" / WEIGHTS).read_bytes()

        app.worker().kill()  # how that ends is tested with the runs
        app.process.terminate()
        assert app.process.wait() == 0, "SIGTERM ends it as Ctrl-C does"
        assert "Traceback" not in capfd.readouterr().err


@pytest.mark.parametrize("code", HTTP_EXAMPLES)
def test_the_manuals_example_runs(app, code, capsys):
    exec(code.replace("http://127.0.0.1:7860", app.url), {})
    assert capsys.readouterr().out


def test_a_busy_port_is_one_line(app, capfd):
    with pytest.raises(SystemExit, match=r"^legible: Cannot listen.*$"):
        main(["app", "--port", app.url.rpartition(":")[2]])
    assert capfd.readouterr() == ("", "")
