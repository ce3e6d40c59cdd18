"""Legible: teach a small diffusion model to write digits that Tesseract can read.

Names are imported on first use, so that `legible --help` does not wait for torch.
Saved checkpoints name their classes as `pipeline.<name>`, so those names never move.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "DigitPipeline": "diffusion.digit_pipeline",
    "DigitUNet": "diffusion.unet",
    "EDMHeunScheduler": "diffusion.schedulers",
    "EDMStochasticScheduler": "diffusion.schedulers",
    "FinetuneConfig": "settings",
    "LegibleError": "errors",
    "Batch": "training.objective",
    "Loss": "training.objective",
    "Objective": "training.objective",
    "SampleSettings": "settings",
    "evaluate": "evaluation",
    "finetune": "runs.finetune",
    "read_digits": "readers.tesseract",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
