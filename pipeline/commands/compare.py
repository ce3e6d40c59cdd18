"""`legible compare`: race recipes, and write their figures, plots and samples."""

import csv
import io
from argparse import Namespace
from dataclasses import astuple, fields
from pathlib import Path

from tqdm.auto import tqdm

from pipeline.commands.plugins import load_plugin
from pipeline.commands.tables import print_table
from pipeline.comparison.plots import plot
from pipeline.comparison.race import Contender, Point, by_seed, race, standing
from pipeline.devices import choose_device
from pipeline.diffusion.digit_pipeline import DigitPipeline
from pipeline.errors import InputError, OcrError, TrainingError
from pipeline.evaluation import sample_and_read
from pipeline.files import write_folder, write_json, write_whole
from pipeline.frames import encode_picture
from pipeline.readers import tesseract
from pipeline.rewards import REWARDS
from pipeline.settings import CompareSettings, FinetuneConfig, SampleSettings
from pipeline.sheets import sheet, stack
from pipeline.training.scoring import Scorer

SHARED = ("digits", "seconds", *REWARDS)


def contender(spec: str, shared: FinetuneConfig) -> Contender:
    """From RECIPE or FILE.py:NAME, followed by any number of ",setting=value"."""
    name, *changes = (part.strip() for part in spec.split(","))
    own = {key.strip().replace("-", "_"): value for key, _, value in (change.partition("=") for change in changes)}
    if taken := own.keys() & {*SHARED, "iterations", "seed"}:
        raise InputError(f"Contenders share their reward, budget and seeds, so '{spec}' cannot set {taken.pop()}")
    objective = load_plugin(name) if ":" in name else None
    settings = shared.model_dump(include=set(SHARED)) | ({} if objective else {"recipe": name}) | own
    return Contender(spec, FinetuneConfig(**settings), objective)


def main(args: Namespace) -> None:
    goal: CompareSettings = args.settings
    reward = load_plugin(args.reward) if args.reward else None
    shared = FinetuneConfig(
        digits=goal.digits, seconds=goal.seconds, **goal.model_dump(include=set(REWARDS), exclude_unset=True)
    )
    shared = shared.with_own_reward() if reward else shared
    contenders = [contender(spec, shared) for spec in dict.fromkeys(args.recipes)]
    if not tesseract.executable():
        raise OcrError(tesseract.INSTALL_HELP)
    Scorer(shared, reward)  # refuses a reward that cannot work, before anything is written
    start = DigitPipeline.from_pretrained(args.checkpoint).to(choose_device(args.device))
    settings = {c.name: c.config.model_dump(exclude={"seed"}) for c in contenders}
    write_folder(args.out, lambda folder: write_json(folder / "settings.json", settings))

    gallery = SampleSettings(digits=goal.digits).for_gallery()
    results: dict[str, list[Point]] = {}
    sheets = [sheet(sample_and_read(start, gallery), args.checkpoint)]
    # Seed by seed, so that a change in the machine's load falls on every contender alike.
    for seed, entry in tqdm([(seed, c) for seed in range(goal.seeds) for c in contenders], unit="run", disable=None):
        try:
            points, models = zip(*race(start, entry, seed, goal.count, reward, args.device), strict=True)
        except TrainingError as error:
            tqdm.write(f"{entry.name} with seed {seed} is left out: {error}")
            continue
        results.setdefault(entry.name, []).extend(points)
        if seed == 0:
            sheets.append(sheet(sample_and_read(models[-1], gallery), f"{entry.name}, {points[-1].seconds:.0f} s"))
            write_whole(args.out / "samples.png", encode_picture(stack(sheets)))
        write_results(args.out, results, goal)
    if not results:
        raise TrainingError("No run finished, so there is nothing to compare")
    summarise(results, goal)
    print(f"Wrote results.csv, plots.png and samples.png to {args.out}")


def write_results(out: Path, results: dict[str, list[Point]], goal: CompareSettings) -> None:
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(column.name for column in fields(Point))
    for point in (point for points in results.values() for point in points):
        writer.writerow(round(value, 4) if isinstance(value, float) else value for value in astuple(point))
    write_whole(out / "results.csv", table.getvalue().encode())
    write_whole(out / "plots.png", plot(results, goal))


def summarise(results: dict[str, list[Point]], goal: CompareSettings) -> None:
    rows = []
    for name, points in results.items():
        point, runs = standing(points, goal), by_seed(points)
        reached = sum(not standing(run, goal).shortfall(goal) for run in runs)
        verdict = "not reached" if point.shortfall(goal) else "reached"
        figures = (f"{value:.2f}" for value in (point.read, point.variety, point.haze, point.roughness))
        rows.append([name, verdict, f"{reached}/{len(runs)}", f"{point.seconds:.1f}", str(point.images), *figures])
    print_table(["", "goal", "seeds", "seconds", "images", "read", "variety", "haze", "rough"], rows)
    print(f"The goal is read {goal.read} and variety {goal.variety}, clean and recognisable.")
    print("Shown is the median seed, where it first met the goal or else came nearest.")
