"""The user's own rewards and objectives, named on the command line as FILE.py:NAME."""

import runpy
from pathlib import Path
from typing import Any

from pipeline.errors import InputError, explain


def load_plugin(spec: str) -> Any:
    file, _, name = spec.rpartition(":")
    if not Path(file).expanduser().is_file():
        raise InputError(f"'{spec}' should be an existing file and a name in it, like rewards.py:centred")
    try:
        names = runpy.run_path(str(Path(file).expanduser()))
    except Exception as error:
        raise InputError(f"{file} failed to load: {explain(error)}") from error
    if not callable(names.get(name)):
        raise InputError(f"{file} defines no function or class called '{name}'")
    return names[name]
