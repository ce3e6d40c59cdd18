"""`legible compare`: race recipes, and write their figures, plots and samples."""

import csv
import io
from argparse import Namespace
from dataclasses import astuple, fields
from pathlib import Path

from tqdm.auto import tqdm

from pipeline.cli.plugins import load_plugin
from pipeline.cli.tables import print_table
from pipeline.comparison.plots import plot
from pipeline.comparison.race import Contender, Goal, Point, by_seed, race, standing
from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.errors import InputError, TrainingError
from pipeline.evaluation.frames import encode_picture, gallery
from pipeline.evaluation.reference import reference_of
from pipeline.evaluation.sheets import sheet, stack
from pipeline.evaluation.verdict import FOREIGN_SAMPLES
from pipeline.rewards.scoring import REWARDS, Scorer
from pipeline.settings.compare import CompareSettings
from pipeline.settings.finetune import FinetuneConfig
from pipeline.system.devices import choose_device
from pipeline.system.files import write_folder, write_json, write_whole

SHARED = ("classes", "seconds", *REWARDS)
SHOWN = ("reward", "read", "variety", "haze", "roughness")


def contender(spec: str, shared: FinetuneConfig) -> Contender:
    """From RECIPE or FILE.py:NAME, followed by any number of ",setting=value"."""
    name, *changes = (part.strip() for part in spec.split(","))
    own = {key.strip().replace("-", "_"): value for key, _, value in (change.partition("=") for change in changes)}
    if taken := own.keys() & {*SHARED, "digits", "iterations", "seed"}:
        raise InputError(f"Contenders share their reward, budget and seeds, so '{spec}' cannot set {taken.pop()}")
    objective = load_plugin(name) if ":" in name else None
    settings = shared.model_dump(include=set(SHARED)) | ({} if objective else {"recipe": name}) | own
    return Contender(spec, FinetuneConfig(**settings), objective)


def main(args: Namespace) -> None:
    chosen: CompareSettings = args.settings
    reward = load_plugin(args.reward) if args.reward else None
    start = LegiblePipeline.from_pretrained(args.checkpoint).to(choose_device(args.device))
    weights = chosen.model_dump(include=set(REWARDS), exclude_unset=True)
    shared = FinetuneConfig(classes=chosen.classes or start.info.first_lesson, seconds=chosen.seconds, **weights)
    shared = (shared.with_own_reward() if reward else shared).fitted(start.info)
    contenders = [contender(spec, shared) for spec in dict.fromkeys(args.recipes)]
    Scorer(shared, start, reward)  # refuses a reward that cannot work, before anything is written
    count = chosen.with_defaults(count=FOREIGN_SAMPLES).count if start.foreign else chosen.count
    goal = Goal(chosen.read if shared.ocr else None, chosen.variety, count)
    settings = {c.name: c.config.fitted(start.info).model_dump(exclude={"seed"}) for c in contenders}
    write_folder(args.out, lambda folder: write_json(folder / "settings.json", settings))

    reference_of(start)  # once, for all contenders
    results: dict[str, list[Point]] = {}
    sheets = [sheet(gallery(start, shared.classes), args.checkpoint)]
    # Seed by seed, so that a change in the machine's load falls on every contender alike.
    for seed, entry in tqdm([(seed, c) for seed in range(chosen.seeds) for c in contenders], unit="run", disable=None):
        try:
            points, models = zip(*race(start, entry, seed, goal, reward, args.device), strict=True)
        except TrainingError as error:
            tqdm.write(f"{entry.name} with seed {seed} is left out: {error}")
            continue
        results.setdefault(entry.name, []).extend(points)
        if seed == 0:
            sheets.append(sheet(gallery(models[-1], shared.classes), f"{entry.name}, {points[-1].seconds:.0f} s"))
            write_whole(args.out / "samples.png", encode_picture(stack(sheets)))
        write_results(args.out, results, goal)
    if not results:
        raise TrainingError("No run finished, so there is nothing to compare")
    summarise(results, goal)
    print(f"Wrote results.csv, plots.png and samples.png to {args.out}")


def write_results(out: Path, results: dict[str, list[Point]], goal: Goal) -> None:
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(column.name for column in fields(Point))
    for point in (point for points in results.values() for point in points):
        writer.writerow(round(value, 4) if isinstance(value, float) else value for value in astuple(point))
    write_whole(out / "results.csv", table.getvalue().encode())
    write_whole(out / "plots.png", plot(results, goal))


def summarise(results: dict[str, list[Point]], goal: Goal) -> None:
    standings = {name: standing(points, goal) for name, points in results.items()}
    shown = [name for name in SHOWN if all(getattr(point, name) is not None for point in standings.values())]
    rows = []
    for name, point in standings.items():
        runs = by_seed(results[name])
        reached = sum(not standing(run, goal).shortfall(goal) for run in runs)
        verdict = "not reached" if point.shortfall(goal) else "reached"
        figures = (f"{getattr(point, figure):.2f}" for figure in shown)
        rows.append([name, verdict, f"{reached}/{len(runs)}", f"{point.seconds:.1f}", str(point.images), *figures])
    print_table(["", "goal", "seeds", "seconds", "images", *shown], rows)
    if goal.read is None:
        print(f"Shown is the median seed, at its highest reward with variety {goal.variety} and no fault.")
    else:
        print(f"The goal is read {goal.read} and variety {goal.variety}, clean and recognisable.")
        print("Shown is the median seed, where it first met the goal or else came nearest.")
