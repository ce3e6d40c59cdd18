"""Runs of format 1, which were always of digits, as today's. Their files are translated as they are read."""

import math
from typing import Any

from torch import Tensor

from pipeline.data.spec import DIGITS
from pipeline.evaluation.estimates import Z
from pipeline.evaluation.reference import REAL
from pipeline.settings.classes import format_classes
from pipeline.settings.recipes import ONE_SAMPLER, RECIPES
from pipeline.settings.safeguards import UNGUARDED

Json = dict[str, Any]
SAFEGUARDS = ("anchor", "coverage", "min_variety")
SAMPLING = "classifier-free guidance 2, dpm++ sampler, 6 steps"  # of every verdict


def record(stored: Json) -> Json:
    classes = format_classes(stored["config"]["digits"], DIGITS)
    settings = config(stored["config"], own_objective="objective" in stored["plugins"])
    return stored | {"format": 2, "classes": classes, "classifiers": None, "config": settings}


def config(stored: Json, own_objective: bool) -> Json:
    """Under the name of the recipe that it really used, and with only the safeguards that it had."""
    settings, recipe = dict(stored), stored["recipe"]
    with_critic = settings.pop("critic")
    if own_objective:  # which got no safeguards, whatever its settings said
        settings |= dict.fromkeys(SAFEGUARDS, 0)
    guarded = any(settings[name] for name in SAFEGUARDS)
    if not (own_objective or RECIPES[recipe].published):
        unguarded = "plain-grpo" if settings["kl"] else "no-safeguards"
        recipe = "critic" if with_critic else "grpo" if guarded else unguarded
        settings |= {"rate_decay": 1 / 3, "pooled_std": True, "catch_up": 0.5}
    implied = UNGUARDED | ONE_SAMPLER | {"safeguards": guarded, "rate_decay": 0, "unscored": 0, "max_kl": 0}
    return implied | settings | RECIPES[recipe].fixed | {"recipe": recipe}


def frame(stored: Json) -> Json:
    """A snapshot or a group. A run that went on has them in both formats."""
    if "digits" not in stored:
        return stored
    labels = stored.pop("digits")
    if "advantages" in stored:  # they were worked out for show, and were not the ones trained on
        stored["advantages"] = []
    names = [DIGITS.name(label) for label in labels]
    return stored | {"shape": [DIGITS.height, DIGITS.width], "labels": labels, "names": names, "reader": "Tesseract"}


def verdict(stored: Json, weights: dict[str, float], trained: bool) -> Json:
    if "read_by_digit" not in stored["after"]["report"]:
        return stored
    for side in stored.values():
        report = side["report"]
        side["report"] = {name.replace("_by_digit", "_by_class"): value for name, value in report.items()}
        side["report"] |= {"relative_to": REAL, "typical": {"accuracy": None, "haze": None, "specks_by_class": {}}}
        side["figures"] = {"ocr": report["read"]["value"]} if report["read"] else {}
    gain = widest_gain(stored["before"], stored["after"], weights)
    return stored | {"gain": gain, "trained": trained, "sampling": SAMPLING}


def widest_gain(before: Json, after: Json, weights: dict[str, float]) -> Json | None:
    """Only means were stored. A built-in reward lay between −0.1 and 1, which bounds its spread; a user's did not."""
    if after["rewards"].keys() != weights.keys():
        return None
    means = [[(weights[name], mean) for name, mean in side["rewards"].items()] for side in (before, after)]
    totals = [sum(weight * mean for weight, mean in side) for side in means]
    spreads = [sum(weight * math.sqrt(max(0, (1 - mean) * (mean + 0.1))) for weight, mean in side) for side in means]
    value, margin = totals[1] - totals[0], Z * math.hypot(*spreads) / math.sqrt(after["report"]["count"])
    return {"value": value, "low": value - margin, "high": value + margin}


def state(stored: dict[str, Tensor], own_objective: bool) -> dict[str, Tensor]:
    """The weights, the optimiser and the clock go on. A built-in objective's critic or buffer starts anew."""
    if "format" in stored or own_objective:
        return stored
    return {name: tensor for name, tensor in stored.items() if not name.startswith("objective/")}
