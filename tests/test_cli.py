import csv
import json
import os
import pickle
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from pipeline import DigitPipeline
from pipeline.cli import main
from pipeline.commands.plugins import load_plugin
from pipeline.diffusion.checkpoint import WEIGHTS
from pipeline.runs.run import Run
from pipeline.runs.shelf import local_shelf
from tests.support import QUICK_FLAGS, wait_until


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def legible(line):
    main(shlex.split(line))


def test_sample_writes_the_images_of_the_python_call(pipe):
    legible(
        "sample --digits 3 5 --count 2 --seed 4 --guidance 3 "
        "--method projected --sampler heun --steps 5 --out 'é t/x.npz'"
    )
    options = {"guidance_method": "projected", "sampler": "heun"}
    expected = pipe([3, 3, 5, 5], 3, 5, torch.Generator().manual_seed(4), **options).images
    with np.load("é t/x.npz") as saved:
        assert saved["labels"].tolist() == [3, 3, 5, 5]
        assert saved["images"].dtype == np.uint8
        assert np.array_equal(saved["images"], np.stack(expected))


def test_sample_writes_a_sheet_with_marks():
    legible("sample --checkpoint tuned --out x.png")
    with Image.open("x.png") as sheet:
        assert (0x4A, 0xDE, 0x80) in {colour for _, colour in sheet.getcolors(10_000)}


def test_evaluate_sets_checkpoints_beside_real_digits(capsys):
    legible("evaluate base tuned --digits 58 --count 20")
    table = capsys.readouterr().out
    assert all(word in table for word in ("real digits", "read 8", "precision", "recall", "distance", "haze"))
    legible("evaluate tuned --digits 5 --count 20 --json")
    result = json.loads(capsys.readouterr().out)
    assert result["checkpoints"]["tuned"]["read"]["value"] > result["real"]["read"]["value"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sample --digits x --out a.png", "digits cannot be 'x'"),
        ("sample --guidance nan --out a.png", "guidance cannot be 'nan'"),
        ("sample --count -3 --out a.png", "count cannot be '-3'"),
        ("sample --count 9999 --out a.png", "at most 2500"),
        ("sample --out a.jpg", ".png or .npz"),
        ("sample --out ''", "empty"),
        ("sample --out mine.png", "already exists"),
        ("sample --out mine.png/a.png", "mine.png"),
        ("sample --checkpoint nowhere --out a.png", "No checkpoint at 'nowhere'"),
        ("sample --checkpoint . --out a.png", "not a Legible checkpoint"),
        ("sample", "required: --out"),
        ("evaluate base --count 1", "more than 3"),
        ("finetune --out .", "already exists"),
        ("finetune --seconds 5 --iterations 5", "not both"),
        ("finetune --seconds 1e99", "seconds cannot be"),
        ("finetune --ocr 0 --classifier 0", "nothing to learn"),
        ("finetune --reward none.py:f", "existing file"),
        ("finetune --resume .", "not a run"),
        ("finetune --resume . --seed 3", "--seed cannot go with it"),
        ("sample --device mps --out a.png", "no mps device"),
        ("finetune --log-with abacus", "not installed"),
        ("finetune --recipe magic", "recipe cannot be 'magic'"),
        ("finetune --recipe ddpo --coverage 1", "no use for coverage"),
        ("finetune --digits ''", "digits cannot be empty"),
        ("finetune --groups 64 --group-size 256", "65536 at most"),
        ("compare grpo magic --out c", "recipe cannot be 'magic'"),
        ("compare grpo nft,kl=much --out c", "kl cannot be 'much'"),
        ("compare grpo nft,bold=1 --out c", "cannot set bold"),
        ("compare grpo nft --seeds 0 --out c", "seeds cannot be"),
        ("compare grpo nft --out .", "already exists"),
        ("export base", "--out, --push or both"),
        ("deploy legible", "USER/NAME"),
        ("deploy a/b --hardware abacus", "cpu-basic"),
        ("app --port 99999", "port cannot be"),
    ],
)
def test_bad_input_gets_one_line_and_nothing_is_lost(tmp_path, monkeypatch, line, cause):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    (tmp_path / "mine.png").write_text("mine")
    with pytest.raises(SystemExit, match=f"^legible: [^\n]*{cause}[^\n]*$"):
        legible(line)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("mine.png", "mine")]


def test_ctrl_c_while_sampling_is_one_line_and_leaves_no_file(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(DigitPipeline, "steps_of", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(SystemExit, match="130"):
        legible("sample --out a.npz")
    assert capsys.readouterr().err == "legible: interrupted\n"
    assert not list(tmp_path.iterdir())


def test_a_timed_run_is_listed_and_its_command_repeats_it_exactly(tmp_path, capsys):
    legible(f"finetune --seconds 1 --seed 5 --out 'my rün' {QUICK_FLAGS}")
    assert "fresh samples" in capsys.readouterr().out
    (run,) = local_shelf().runs().values()
    assert run.record().status == "finished"
    assert run.latest()["seconds"] >= 1
    legible(run.command().removeprefix("legible") + " --out again")
    assert (tmp_path / "again" / WEIGHTS).read_bytes() == (tmp_path / "my rün" / WEIGHTS).read_bytes()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_stops_and_resuming_needs_the_users_reward_again(tmp_path, stop):
    (tmp_path / "mine.py").write_text("def ink(images, labels):\n    return images.float().mean((1, 2))\n")
    line = f"finetune --iterations 12 --reward mine.py:ink {QUICK_FLAGS} --out"
    command = [sys.executable, "-m", "pipeline", *shlex.split(line), "run"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    run = Run(tmp_path / "run")
    wait_until(lambda: run.group())
    process.send_signal(stop)
    said = process.communicate()[0]
    assert process.returncode == 0
    assert "legible finetune --resume run --reward mine.py:ink" in said
    assert "Traceback" not in said
    DigitPipeline.from_pretrained(run.folder)

    with pytest.raises(SystemExit, match=r"used the reward mine\.py:ink; pass it again"):
        legible("finetune --resume run")
    legible("finetune --resume run --reward mine.py:ink")
    legible(f"{line} unbroken")
    assert (run.folder / WEIGHTS).read_bytes() == (tmp_path / "unbroken" / WEIGHTS).read_bytes()
    assert [row["iteration"] for row in run.metrics()] == list(range(1, 13))
    with pytest.raises(SystemExit, match="has finished"):
        legible("finetune --resume run --reward mine.py:ink")


def test_compare_races_a_recipe_against_the_users_objective(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(
        "from pipeline.training.published.nft import NFT\n"
        "class Idle(NFT):\n"
        "    def learning_rate(self, updates): return 0\n"
    )
    legible("compare grpo,groups=4 mine.py:Idle,groups=2 --seeds 2 --seconds 1 --count 20 --read 1 --out c")
    assert capsys.readouterr().out.count("0/2") == 2
    rows = list(csv.DictReader((tmp_path / "c" / "results.csv").read_text().splitlines()))
    distances = {
        recipe: {row["distance"] for row in rows if (row["recipe"], row["seed"]) == (recipe, "1")}
        for recipe in ("grpo,groups=4", "mine.py:Idle,groups=2")
    }
    assert distances["mine.py:Idle,groups=2"] < distances["grpo,groups=4"], "one start, which only one leaves"
    for picture in ("plots.png", "samples.png"):
        with Image.open(tmp_path / "c" / picture) as image:
            assert len(image.convert("L").getcolors()) > 50


def test_training_logs_to_a_tracker():
    legible(f"finetune --iterations 3 --log-with tensorboard --out run {QUICK_FLAGS}")
    logged = EventAccumulator("run/logs/legible").Reload().Scalars("reward")
    assert [event.value for event in logged] == pytest.approx([row["reward"] for row in Run(Path("run")).metrics()])


def test_a_reward_file_imports_its_sibling_and_uses_other_processes(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/measures.py").write_text("def mean(image):\n    return image.mean()\n")
    (tmp_path / "code/pooled.py").write_text(
        "from concurrent.futures import ProcessPoolExecutor\n"
        "from multiprocessing import get_context\n"
        "import measures\n"
        "def one(image): return measures.mean(image)\n"
        "def ink(images, labels):\n"
        "    with ProcessPoolExecutor(1, get_context('spawn')) as pool:\n"
        "        return list(pool.map(one, images.numpy()))\n"
    )
    assert load_plugin("code/pooled.py:ink")(torch.full((2, 28, 28), 7, dtype=torch.uint8), None) == [7, 7]


@pytest.mark.parametrize("name", ["json.py", "my reward.v2.py"])
def test_a_reward_file_may_have_any_name(tmp_path, name):
    (tmp_path / name).write_text("def one(): return 1")
    assert pickle.loads(pickle.dumps(load_plugin(f"{name}:one")))() == 1
    assert sys.modules["json"] is json


def test_help_survives_a_narrow_encoding():
    command = [sys.executable, "-m", "pipeline", "sample", "--help"]
    result = subprocess.run(command, env={**os.environ, "PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True)
    assert b"--interval-low" in result.stdout


@pytest.mark.parametrize("cores", ["two", "nan", "inf"])
def test_a_bad_core_count_is_one_line(monkeypatch, cores):
    monkeypatch.setenv("CPU_CORES", cores)
    with pytest.raises(SystemExit, match=f"CPU_CORES cannot be '{cores}'"):
        legible("sample --out a.png")


@pytest.mark.parametrize("allocate", [torch.empty, np.empty])
def test_running_out_of_memory_is_one_line(monkeypatch, allocate):
    monkeypatch.setattr(DigitPipeline, "steps_of", lambda *_: allocate(2**55))
    with pytest.raises(SystemExit, match="not enough memory"):
        legible("sample --out a.npz")


def test_of_two_commands_that_write_one_file_the_second_fails(tmp_path, monkeypatch):
    sample = DigitPipeline.sample

    def overtaken(*arguments):
        (tmp_path / "same.npz").write_text("first")
        return sample(*arguments)

    monkeypatch.setattr(DigitPipeline, "sample", overtaken)
    with pytest.raises(SystemExit, match="already exists"):
        legible("sample --count 1 --out same.npz")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]


@pytest.mark.parametrize("line", [f"finetune --iterations 1 {QUICK_FLAGS}", "export base"])
def test_ctrl_c_while_a_folder_is_created_leaves_none(tmp_path, monkeypatch, line):
    monkeypatch.setattr(DigitPipeline, "to_json_string", lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(SystemExit, match="130"):
        legible(f"{line} --out made")
    assert not list(tmp_path.iterdir())
