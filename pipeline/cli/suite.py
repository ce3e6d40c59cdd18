"""`legible suite`: the standard tasks, and how the recipes stand over all of them."""

from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from pipeline.cli.compare import prepare, resumable, run_all, summarise
from pipeline.cli.tables import print_table
from pipeline.comparison.folder import Comparison
from pipeline.comparison.standings import COSTS, legend
from pipeline.comparison.suite import CONTENDERS, Ratio, chosen_tasks, headline, is_far_behind, race_for
from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.system.devices import choose_device
from pipeline.system.files import create_folder, lock_folder, write_json

SUMMARY = "suite.json"


def main(args: Namespace) -> None:
    args.recipes, tasks, comparisons = args.recipes or CONTENDERS, chosen_tasks(args.settings.tasks), {}
    for name, task in tasks.items():
        start = LegiblePipeline.from_pretrained(task.checkpoint).to(choose_device(args.device))
        comparisons[name] = prepare(args.out / name, race_for(task, start, args.settings), task.checkpoint, args)
    with ExitStack() as held:
        is_new = not (args.out / SUMMARY).is_file()
        lock = create_folder(args.out, lambda f: write_json(f / SUMMARY, {})) if is_new else lock_folder(args.out)
        held.callback(lock.release)
        for comparison in comparisons.values():  # so that whatever is refused is refused at once
            held.enter_context(comparison.opened())
        held.enter_context(resumable())
        for name, comparison in comparisons.items():
            run_task(name, comparison)
            print(f"\n{name}: {tasks[name].summary}")
            summarise(comparison)
        print(f"\n{legend(comparison.race.goal)}")
        conclude(comparisons, args.out)
    print(f"Wrote {SUMMARY}, and a comparison for each task, to {args.out}")


def run_task(name: str, comparison: Comparison) -> None:
    contenders, (first, *others) = comparison.contenders, comparison.race.settings.seed_range
    run_all(comparison, contenders, [first], name)
    standings = {c.name: comparison.standing(c.name, [first]) for c in contenders}
    sides = {side: [standings[c.name] for c in contenders if c.published == side] for side in (True, False)}
    close = [c for c in contenders if not is_far_behind(standings[c.name], sides[c.published])]
    run_all(comparison, close, others, name)
    comparison.write_results()


def conclude(comparisons: dict[str, Comparison], out: Path) -> None:
    contenders = next(iter(comparisons.values())).contenders
    table = {task: {c.name: each.standing(c.name) for c in contenders} for task, each in comparisons.items()}
    published, ours = ([c.name for c in contenders if c.published == side] for side in (True, False))
    ratios = [Ratio.of(table, name, published, unit) for name in ours for unit in COSTS] if published else []
    lines = headline(table, ours, published) if ratios else ["A ratio needs a published recipe and one that is not."]
    if ratios:
        print("\nCost over that of published recipes, as a geometric mean over the tasks. Under 1 is cheaper.")
        texts = ([b.text("{:.2f}".format) for b in (r.to_rival, r.to_best_of_each_task)] for r in ratios)
        rows = ([r.recipe, r.unit, *text] for r, text in zip(ratios, texts, strict=True))
        print_table(["", "", "to the best overall", "to the best of each task"], rows)
    print(*lines, sep="\n")
    standings = {task: [standing.to_json() for standing in row.values()] for task, row in table.items()}
    write_json(out / SUMMARY, {"headline": lines, "ratios": [r.to_json() for r in ratios], "tasks": standings})
