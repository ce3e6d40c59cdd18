"""Runs of format 1, which were always of digits, as today's. Their files are translated as they are read."""

from typing import Any

from torch import Tensor

from pipeline.data.spec import DIGITS
from pipeline.evaluation.reference import REAL
from pipeline.settings.classes import format_classes

Json = dict[str, Any]


def record(stored: Json) -> Json:
    classes = format_classes(stored["config"]["digits"], DIGITS)
    return stored | {"format": 2, "classes": classes, "classifiers": None, "config": stored["config"] | {"jpeg": 0}}


def frame(stored: Json) -> Json:
    """A snapshot or a group. A run that went on has them in both formats."""
    if "digits" not in stored:
        return stored
    labels = stored.pop("digits")
    names = [DIGITS.name(label) for label in labels]
    return stored | {"shape": [DIGITS.height, DIGITS.width], "labels": labels, "names": names, "reader": "Tesseract"}


def verdict(stored: Json) -> Json:
    for side in stored.values():
        if "read_by_digit" in (report := side["report"]):
            side["report"] = {name.replace("_by_digit", "_by_class"): value for name, value in report.items()}
            side["report"] |= {"relative_to": REAL, "typical": {"accuracy": None, "haze": None, "specks_by_class": {}}}
            side["figures"] = {"ocr": report["read"]["value"]} if report["read"] else {}
    return stored


def state(stored: dict[str, Tensor], own_objective: bool) -> dict[str, Tensor]:
    """The weights, the optimiser and the clock go on. A built-in objective's critic or buffer starts anew."""
    if "format" in stored or own_objective:
        return stored
    return {name: tensor for name, tensor in stored.items() if not name.startswith("objective/")}
