import json
import subprocess
import sys

from pipeline import FinetuneConfig
from pipeline.runs.run import Run, new_id
from pipeline.training.saves import saved_state
from tests.support import QUICK, wait_until


def test_sigterm_saves_the_last_whole_iteration(pipe, tmp_path):
    """As when a service manager stops the app, and every process of it gets the signal."""
    run = Run(tmp_path / "run")
    run.create(new_id(), pipe, FinetuneConfig(**QUICK, seconds=600), "base").release()
    command = [sys.executable, "-m", "pipeline.runs.worker", "cpu"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as worker:
        print(json.dumps(str(run.folder)), file=worker.stdin, flush=True)
        wait_until(run.group)
        worker.terminate()
        assert (worker.wait(), "Traceback" in worker.stderr.read()) == (0, False)
    assert saved_state(run.folder)["clock"][0] == run.latest()["iteration"] > 0
    assert run.record().status == "interrupted"
