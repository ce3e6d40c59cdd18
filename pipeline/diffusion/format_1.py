"""Checkpoints of format 1 said nothing of their images, which were always digits, and shared one set of classifiers."""

import json
import os
from dataclasses import asdict
from pathlib import Path

from pipeline.data.spec import DIGITS
from pipeline.diffusion.classifiers import CONFIG, FOLDER, REFERENCE, ROLES, Classifiers
from pipeline.errors import InputError
from pipeline.system.locations import CHECKPOINTS

UNET_NAMES = ("DigitUNet", "OptimizedModule")  # the second if it was saved after compiling
UNSTATED = {"images": asdict(DIGITS), "sigma_data": 0.6}


def classifiers_for(checkpoint: Path) -> Classifiers:
    """Those of its own pretraining, or else those that LEGIBLE_CLASSIFIERS names, or else base's."""
    folder = checkpoint / FOLDER
    if not (folder / REFERENCE).exists():
        folder = Path(os.environ.get("LEGIBLE_CLASSIFIERS") or CHECKPOINTS / "base" / FOLDER).expanduser()
    if not (found := Classifiers.read(folder)).has_networks:
        raise InputError(f"{folder} holds no classifiers")
    configs = {f"{role}/{CONFIG}": json.loads(found.files[f"{role}/{CONFIG}"]) for role in ROLES}
    unstated = {name: UNSTATED if name.startswith("noisy") else {"images": UNSTATED["images"]} for name in configs}
    return found.changed({name: json.dumps(unstated[name] | configs[name], indent=2).encode() for name in configs})
