"""Fine-tuning beside the first release, which is taken from the repository's history. The two take turns."""

import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.either_release import FIRST_LOOK, READ, VARIETY
from benchmarks.finetunes import SEED
from benchmarks.harness import ROOT
from benchmarks.timing import Rows

COMMIT, BUDGET = "b38d9d6", 900


def spent(tree: Path, recipe: str, seed: int, budget: float) -> tuple[float, float]:
    command = [sys.executable, str(ROOT / "benchmarks" / "either_release.py"), recipe, str(seed), str(budget)]
    seconds, images = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(tree)}).split()
    return float(seconds), float(images)


def measure(home: Path) -> Rows:
    subprocess.run(["git", "archive", COMMIT, "--output", home / "release.zip"], cwd=ROOT, check=True)
    shutil.unpack_archive(home / "release.zip", release := home / "release")

    def in_turns(ours: str, theirs: str, budget: float) -> list[tuple[tuple[float, float], ...]]:
        seeds = range(SEED, SEED + 3)
        return [*zip(*((spent(ROOT, ours, s, budget), spent(release, theirs, s, budget)) for s in seeds), strict=True)]

    sides = in_turns("grpo", "plain-grpo", FIRST_LOOK / 2)
    new, old = (statistics.median(images / seconds for seconds, images in side) for side in sides)
    yield "Images scored a second by `grpo`", f"{new:.0f}", f"{new / old:.2f}× the release's `plain-grpo`"

    times = [sorted(round(seconds) for seconds, _ in side) for side in in_turns("critic", "grpo", BUDGET)]
    new, old = (statistics.median(side) for side in times)
    goal = f"Seconds for `critic` to a read rate of {READ} at a variety of {VARIETY}, {BUDGET} at most"
    yield goal, f"{times[0]}", f"{new / old:.2f} of the release's default's {times[1]}"
