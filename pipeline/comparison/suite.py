"""The standard suite: a comparison for each task, and what they add up to."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.comparison.bounds import Bounds
from pipeline.comparison.race import Race
from pipeline.comparison.standings import COSTS, Standing
from pipeline.comparison.tasks import TASKS, SuiteTask
from pipeline.diffusion.pipeline import LegiblePipeline
from pipeline.errors import InputError
from pipeline.rewards.scoring import REWARDS
from pipeline.settings.compare import CompareSettings, SuiteSettings, Unit
from pipeline.settings.recipes import RECIPES

FAR = 2.5  # times the leader's cost, which is more than seeds differ by
NEAR = 0.9  # of the way to the target
EQUAL_TERMS = "safeguards=True,max_kl=0"  # the published recipes measure no KL that a ceiling fits, so none has one

# With the safeguards on, the two that are left out would only be `grpo` with worse settings.
CONTENDERS = [name for name, recipe in RECIPES.items() if recipe.published or recipe.defaults.get("safeguards", True)]

Table = Mapping[str, Mapping[str, Standing]]  # by task, then by recipe


def chosen_tasks(text: str | None) -> dict[str, SuiteTask]:
    names = list(TASKS) if text is None else text.lower().replace(",", " ").split()
    if not names or not set(names) <= set(TASKS):
        raise InputError(f"tasks cannot be {text!r:.40}: choose from {', '.join(TASKS)}")
    return {name: TASKS[name] for name in names}


def race_for(task: SuiteTask, start: LegiblePipeline, settings: SuiteSettings) -> Race:
    own = {"classes": task.classes, "target": task.target, "variety": task.variety}
    own["changes"] = ",".join(filter(None, [EQUAL_TERMS, settings.changes]))
    length = {"seconds": settings.patience * task.seconds}
    values = (
        settings.model_dump(exclude={"tasks", "patience"}) | own | length | dict.fromkeys(REWARDS, 0) | task.weights
    )
    return Race(start, CompareSettings(**values), task.reward, task.judged_by)


def is_far_behind(standing: Standing, peers: Sequence[Standing]) -> bool:
    """On the first seed. `peers` is its own side, published or not, so that each side's best gets every seed."""
    least = {unit: min(peer.cost(unit).high for peer in peers) for unit in COSTS}
    dear = {unit: standing.cost(unit).low > FAR * least[unit] for unit in COSTS}
    if standing.arrived:
        return all(dear.values())
    if least["seconds"] == math.inf and standing is max(peers, key=lambda peer: peer.progress):
        return False
    return dear["seconds"] or standing.progress < NEAR


def best(table: Table, names: Collection[str], unit: Unit) -> str:
    """The recipe that arrives in most tasks, then comes nearest in the others, then costs least."""

    def rank(name: str) -> tuple[float, ...]:
        standings = [row[name] for row in table.values()]
        missed = [standing for standing in standings if not standing.arrived]
        cost = Bounds.geometric_mean([standing.cost(unit) for standing in standings])
        return len(missed), -sum(standing.progress for standing in missed), cost.low

    return min(names, key=rank)


@dataclass(frozen=True)
class Ratio:
    """A recipe's median cost over a published one's, as a geometric mean over the tasks."""

    recipe: str
    unit: Unit
    rival: str  # the best published recipe over the whole suite
    to_rival: Bounds
    to_best_of_each_task: Bounds

    @classmethod
    def of(cls, table: Table, recipe: str, published: Collection[str], unit: Unit) -> "Ratio":
        def against(rivals: Sequence[str]) -> Bounds:
            pairs = zip(table.values(), rivals, strict=True)
            return Bounds.geometric_mean([row[recipe].cost(unit) / row[rival].cost(unit) for row, rival in pairs])

        rival, each = best(table, published, unit), [best({task: table[task]}, published, unit) for task in table]
        return cls(recipe, unit, rival, against([rival] * len(table)), against(each))

    def to_json(self) -> dict[str, Any]:
        return {name: value.to_json() if isinstance(value, Bounds) else value for name, value in vars(self).items()}


def headline(table: Table, ours: Collection[str], published: Collection[str]) -> list[str]:
    lines = []
    for unit in COSTS:
        ratio = Ratio.of(table, best(table, ours, unit), published, unit)
        seeds = min(len(row[name].runs) for row in table.values() for name in (ratio.recipe, ratio.rival))
        lines.append(
            f"In {unit}, our best recipe is {ratio.recipe} and the best published recipe is {ratio.rival}, and "
            f"their ratio is {ratio.to_rival.text('{:.2f}'.format)}. The fewest seeds that either had is {seeds}."
        )
        # Whoever never arrived has only a lower bound, which a slow recipe may have left beneath the rival's cost.
        cost = {name: Bounds.geometric_mean([row[name].cost(unit) for row in table.values()]) for name in published}
        if open_cases := [name for name in published if cost[name].low < cost[ratio.rival].low]:
            lines.append(f"Given more time, {', '.join(open_cases)} might need fewer {unit} than {ratio.rival}.")
    return lines
