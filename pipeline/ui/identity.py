"""Telling someone whether they are the owner or a visitor, and what that allows."""

from typing import Any

from pipeline.settings.finetune import FinetuneConfig
from pipeline.system.devices import on_zerogpu
from pipeline.ui.limits import GPU_QUOTA, LIMITS
from pipeline.ui.secret import on_space
from pipeline.ui.visitors import Visitor
from pipeline.ui.web import Call, render


def is_owner(call: Call) -> bool:
    """Lets a browser try a secret before it keeps it."""
    return call.visitor.is_owner


def introduce(visitor: Visitor) -> dict[str, Any]:
    """The header's line, and the properties of the Seconds fields."""
    seconds = longest_from_page(visitor)
    longest = f"{seconds / 3600:g} hours" if seconds > 3600 else f"{seconds:g} s"
    gpu_rule = GPU_QUOTA.rule if on_zerogpu() else None
    return {
        "html": render("you", owner=visitor.is_owner, longest=longest, on_space=on_space(), gpu_rule=gpu_rule),
        "seconds": {"value": min(visitor.default_seconds, seconds), "info": f"How long to train, up to {longest}."},
    }


def longest_from_page(visitor: Visitor) -> float:
    if on_zerogpu():
        return GPU_QUOTA.seconds
    bounds = FinetuneConfig.bounds("seconds")
    return bounds[1] if bounds and visitor.is_owner else LIMITS.seconds
