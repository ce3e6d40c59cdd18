"""Finding a checkpoint, and checking that it is ours."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download

from pipeline.diffusion.schedulers import SAMPLERS, Scheduler
from pipeline.diffusion.unet import DigitUNet
from pipeline.errors import InputError
from pipeline.locations import CHECKPOINTS, SHIPPED

FORMAT = 1
FORMAT_KEY = "_legible_format"
EXPORTED_MODULE = "legible_digits"
COMPILED = ["torch", "OptimizedModule"]  # how 0.1 named a compiled U-Net, whose files are the ordinary ones
INDEX = "model_index.json"
WEIGHTS = "unet/diffusion_pytorch_model.safetensors"
FILES = (INDEX, "unet/config.json", WEIGHTS, "scheduler/scheduler_config.json")
HUB_OPTIONS = ("revision", "token", "cache_dir", "force_download", "local_files_only")


def public_name(kind: type) -> list[str]:
    """How model_index.json names a class: by its package, not by a module that may move."""
    return [kind.__module__.partition(".")[0], kind.__name__]


def locate(name: str | os.PathLike[str], **hub_options: Any) -> Path:
    """The folder of `base`, `tuned`, a path or a Hub id."""
    if isinstance(name, str) and name in SHIPPED:
        if Path(name, INDEX).exists() and not Path(name).samefile(CHECKPOINTS / name):
            raise InputError(
                f"'{name}' is both a shipped checkpoint and a folder here: write ./{name} or {CHECKPOINTS / name}"
            )
        return CHECKPOINTS / name
    folder = Path(name).expanduser()
    if name and folder.exists():
        return folder
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w.-]*/[\w.-]+", name, re.ASCII)) or folder.parent.exists():
        raise InputError(f"No checkpoint at '{name}': give base, tuned, a pipeline's folder or a Hub id")
    try:
        return Path(snapshot_download(name, allow_patterns=list(FILES), **hub_options))
    except Exception as error:  # the Hub client's errors have no common base
        raise InputError(f"'{name}' is not a folder, and the Hub did not supply it ({type(error).__name__})") from error


def check(folder: Path) -> type[Scheduler]:
    """Refuse what is not ours, and return the kind of scheduler that the folder holds."""
    for file in FILES:
        if not (folder / file).is_file():
            raise InputError(f"{folder} is not a Legible checkpoint: it has no {file}")
    index = json.loads((folder / INDEX).read_bytes())
    if not isinstance(index, dict) or FORMAT_KEY not in index:
        raise InputError(f"{folder} is not a Legible checkpoint: its {INDEX} describes something else")
    if index[FORMAT_KEY] != FORMAT:
        raise InputError(f"{folder} has format {index[FORMAT_KEY]!r} and this version reads {FORMAT}; upgrade Legible")

    def kind_of(component: str, kinds: Iterable[type]) -> Any:
        for kind in kinds:
            if index.get(component) in (public_name(kind), [EXPORTED_MODULE, kind.__name__]):
                return kind
        raise InputError(f"{folder} names {index.get(component)!r} as its {component}, which Legible does not load")

    if index.get("unet") != COMPILED:
        kind_of("unet", [DigitUNet])
    return kind_of("scheduler", SAMPLERS.values())
