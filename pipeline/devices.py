"""Choosing where the network runs."""

import os

import torch

from pipeline.errors import InputError


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """`auto` is CUDA if there is any, and otherwise the CPU."""
    present = {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    kind = str(name).partition(":")[0]
    if kind == "auto":
        return torch.device("cuda" if present["cuda"] else "cpu")
    if not present.get(kind):
        choices = ", ".join(["auto", *(kind for kind, found in present.items() if found)])
        raise InputError(f"There is no {name} device here; choose from {choices}")
    return torch.device(name)


def on_zerogpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")
