import json

from pipeline import FinetuneConfig
from pipeline.runs.run import Run, new_id
from pipeline.system.workers import start_worker
from pipeline.training.saves import saved_state
from tests.support import QUICK, wait_until


def test_sigterm_saves_the_last_whole_iteration(pipe, tmp_path, capfd):
    """As when a service manager stops the app, and every process of it gets the signal."""
    run = Run(tmp_path / "run")
    run.create(new_id(), pipe, FinetuneConfig(**QUICK, seconds=600), "base").release()
    with start_worker("pipeline.runs.worker", "cpu") as worker:
        print(json.dumps(str(run.folder)), file=worker.stdin, flush=True)
        wait_until(run.group)
        worker.terminate()
        assert (worker.wait(), "Traceback" in capfd.readouterr().err) == (0, False)
    assert saved_state(run.folder)["clock"][0] == run.latest()["iteration"] > 0
    assert run.record().status == "interrupted"
