import csv
import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from pipeline import __version__
from pipeline.comparison.race import Race
from pipeline.comparison.suite import race_for
from pipeline.comparison.tasks import TASKS
from pipeline.settings.compare import SuiteSettings
from tests.support import legible

pytestmark = pytest.mark.usefixtures("elsewhere", "few_samples")

SMALL = "--changes groups=2,group_size=4,steps=4 --count 20"
MINE = """
from pipeline.training.objectives.nft import NFT

class Idle(NFT):
    def learning_rate(self, updates): return 0

class Diverging(NFT):
    def learning_rate(self, updates): return float("nan")

def bright(images, labels):
    return 1e-6 * images.float().mean((1, 2))
"""


def rows_of(folder):
    return list(csv.DictReader(Path(folder, "results.csv").read_text().splitlines()))


def test_compare_reports_the_users_reward_and_goes_on_after_an_interruption(capsys, monkeypatch):
    Path("mine.py").write_text(MINE)
    line = f"compare grpo mine.py:Idle --reward mine.py:bright --images 12 --seeds 2 --first-seed 7 {SMALL} --out c"
    run, started = Race.run, []

    def interrupted_once(race, contender, seed):
        started.append((contender.name, seed))
        if len(started) == 3:
            raise KeyboardInterrupt
        return run(race, contender, seed)

    monkeypatch.setattr(Race, "run", interrupted_once)
    with pytest.raises(SystemExit, match="130"):
        legible(line)
    assert "same command again" in capsys.readouterr().out
    legible(line)
    assert started == [("grpo", 7), ("mine.py:Idle", 7), ("grpo", 8), ("grpo", 8), ("mine.py:Idle", 8)]
    printed = capsys.readouterr().out
    assert all(
        words in printed for words in ("e-05", "class 5 (classifier-free guidance 2", "12 images, on seeds 7 to 8")
    )

    rows = rows_of("c")
    assert [row["images"] for row in rows] == ["0", "8", "16"] * 4
    rewards = [[row["reward"] for row in rows[i : i + 3]] for i in (0, 3, 6, 9)]
    assert len({run[0] for run in rewards}) == 1, "one start"
    assert [run[1] == run[2] for run in rewards] == [False, False, True, True], "one noise, and only grpo moves"
    for picture in ("plots.png", "samples.png"):
        with Image.open(Path("c", picture)) as image:
            assert len(image.convert("L").getcolors()) > 50
    assert ElementTree.parse("c/plots.svg").getroot().tag.endswith("svg")
    assert json.loads(Path("c/comparison.json").read_text())["commands"] == [f"legible {line}"]
    assert [path.read_text() for path in Path("c/code").glob("*/mine.py")] == [MINE]

    for other, cause in (
        ("--images 13", "images was 12"),
        ("--checkpoint tuned", "weights"),
        ("--changes kl=1", "'s "),
    ):
        with pytest.raises(SystemExit, match=f"another comparison: .*{cause}"):
            legible(f"{line} {other}")
    Path("mine.py").write_text(MINE + "# changed")
    with pytest.raises(SystemExit, match="the checksum of mine"):
        legible(line)
    assert rows_of("c") == rows


def test_a_run_ends_at_the_goal_and_one_that_fails_stays_in_the_table(capsys):
    Path("mine.py").write_text(MINE)
    goal = "--checkpoint tuned --read 0.5 --variety 0.5"
    legible(f"compare mine.py:Diverging mine.py:Idle {goal} --iterations 9 --seeds 1 {SMALL} --out c")
    printed = capsys.readouterr().out
    assert printed.index("1/1") < printed.index("0/1")
    assert all(words in printed for words in ("Diverging failed with seed 0", "The start already meets the goal"))
    assert [(row["iteration"], row["reached"]) for row in rows_of("c")] == [("0", "0"), ("0", "0"), ("1", "1")]


def test_the_suite_runs_every_task_and_gives_ratios(capsys, monkeypatch, pipe):
    for name, task in TASKS.items():
        monkeypatch.setitem(TASKS, name, replace(task, classes=task.classes.replace("0-9", "5"), target=-99, variety=0))
    monkeypatch.setattr("pipeline.comparison.points.faults_of", lambda report: [])
    monkeypatch.setattr("pipeline.comparison.folder.plot", lambda *_: {})  # slow, and the tests above draw it
    legible(line := f"suite grpo nft --seeds 2 {SMALL} --out s")
    assert "the best published recipe is nft" in capsys.readouterr().out
    summary = json.loads(Path("s/suite.json").read_text())
    assert {task: [row["seeds"] for row in rows] for task, rows in summary["tasks"].items()} == {
        task: [[1000, 1001]] * 2 for task in TASKS
    }
    assert [ratio["to_rival"] for ratio in summary["ratios"] if ratio["unit"] == "images"] == [{"low": 1, "high": 1}]
    monkeypatch.setattr(Race, "run", None)
    rival = race_for(TASKS["ocr"], pipe, SuiteSettings()).contender("nft", None)
    assert (rival.config.guarded, rival.published) == (True, True)
    legible(f"{line} --tasks flare")
    assert json.loads(Path("s/suite.json").read_text())["tasks"]["flare"] == summary["tasks"]["flare"]


def test_the_citation_names_this_version():
    assert f"\nversion: {__version__}\n" in (Path(__file__).parents[2] / "CITATION.cff").read_text()
