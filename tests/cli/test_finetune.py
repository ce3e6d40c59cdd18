import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from pipeline import DigitPipeline
from pipeline.diffusion.checkpoint import WEIGHTS
from pipeline.runs import execute
from pipeline.runs.run import Run
from pipeline.runs.store import local_store
from tests.support import QUICK_FLAGS, legible, wait_until

pytestmark = pytest.mark.usefixtures("elsewhere", "few_samples")


def test_a_timed_run_is_listed_and_its_command_repeats_it_exactly(tmp_path, capsys):
    legible(f"finetune --seconds 1 --seed 5 --out 'my rün' {QUICK_FLAGS}")
    assert "fresh samples" in capsys.readouterr().out
    (run,) = local_store().runs().values()
    assert run.record().status == "finished"
    assert run.latest()["seconds"] >= 1
    legible(run.command().removeprefix("legible") + " --out again")
    assert (tmp_path / "again" / WEIGHTS).read_bytes() == (tmp_path / "my rün" / WEIGHTS).read_bytes()


def test_training_logs_to_a_tracker():
    legible(f"finetune --iterations 3 --log-with tensorboard --out run {QUICK_FLAGS}")
    logged = EventAccumulator("run/logs/legible").Reload().Scalars("reward")
    assert [event.value for event in logged] == pytest.approx([row["reward"] for row in Run(Path("run")).metrics()])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_stops_and_resuming_needs_the_users_reward_again(tmp_path, monkeypatch, capsys, stop):
    (tmp_path / "mine.py").write_text("def ink(images, labels):\n    return images.float().mean((1, 2))\n")
    line, run = f"finetune --iterations 4 --reward mine.py:ink {QUICK_FLAGS} --out", Run(tmp_path / "run")
    log = execute.log
    with monkeypatch.context() as patch:
        patch.setattr(execute, "log", lambda *arguments: (log(*arguments), signal.raise_signal(stop)))
        legible(f"{line} run")
    assert "legible finetune --resume run --reward mine.py:ink" in capsys.readouterr().out
    assert (run.record().status, len(run.metrics())) == ("stopped", 1)
    DigitPipeline.from_pretrained(run.folder)

    with pytest.raises(SystemExit, match=r"used the reward mine\.py:ink; pass it again"):
        legible("finetune --resume run")
    legible("finetune --resume run --reward mine.py:ink")
    legible(f"{line} unbroken")
    assert (run.folder / WEIGHTS).read_bytes() == (tmp_path / "unbroken" / WEIGHTS).read_bytes()
    assert [row["iteration"] for row in run.metrics()] == [1, 2, 3, 4]
    with pytest.raises(SystemExit, match="has finished"):
        legible("finetune --resume run --reward mine.py:ink")


def test_a_process_that_is_sent_ctrl_c_saves_and_ends_well(tmp_path):
    line = f"finetune --seconds 600 {QUICK_FLAGS} --out run"
    command, run = [sys.executable, "-m", "pipeline", *shlex.split(line)], Run(tmp_path / "run")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        wait_until(lambda: run.group() or process.poll() is not None)
        process.send_signal(signal.SIGINT)
        said = process.communicate()[0]
    assert (process.returncode, run.record().status) == (0, "stopped")
    assert "legible finetune --resume run" in said
    assert "Traceback" not in said
