"""Finding a checkpoint and building its parts. diffusers' own loader would import whatever a checkpoint names."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import diffusers
from huggingface_hub import snapshot_download

from pipeline.diffusion import classifiers, format_1
from pipeline.diffusion.classifiers import Classifiers
from pipeline.diffusion.schedulers import SAMPLERS
from pipeline.diffusion.unet import CompactUNet
from pipeline.errors import InputError
from pipeline.system.locations import CHECKPOINTS, SHIPPED
from pipeline.system.weights import load_model, loading

FORMAT = 2
FORMAT_KEY = "_legible_format"
EXPORTED_MODULE = "legible_digits"
INDEX = "model_index.json"
WEIGHTS = "unet/diffusion_pytorch_model.safetensors"
PARTS = ("unet/config.json", WEIGHTS, "scheduler/scheduler_config.json")
FILES = (INDEX, *PARTS, *(f"{classifiers.FOLDER}/{name}" for name in classifiers.FILES))  # all that one may have
HUB_OPTIONS = ("revision", "token", "cache_dir", "force_download", "local_files_only")


@dataclass(frozen=True)
class Lineage:
    """What kind of pipeline a diffusers model came in, so that it is saved as that again."""

    class_name: Any = "DDPMPipeline"
    code: dict[str, bytes] = field(default_factory=dict, repr=False)  # carried along, and never run


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    index: dict[str, Any]

    @classmethod
    def open(cls, folder: Path, name: str | None = None) -> "Checkpoint":
        """Refuses all that the index alone rules out. `name` is what the user called it."""
        called = name or folder
        if not (folder / INDEX).is_file():
            raise InputError(f"{called} is not a checkpoint: it has no {INDEX}")
        with loading(folder / INDEX):
            index = dict(json.loads((folder / INDEX).read_bytes()))
        if (found := index.get(FORMAT_KEY, FORMAT)) not in range(1, FORMAT + 1):
            raise InputError(f"{called} has format {found!r} and this version reads {FORMAT}; upgrade Legible")
        parts = {key for key, value in index.items() if key[:1] != "_" and isinstance(value, list) and any(value)}
        if parts != {"unet", "scheduler"}:
            raise InputError(
                f"{called} is a {index.get('_class_name')} of {', '.join(sorted(parts))}; Legible takes only "
                "a UNet2DModel and its scheduler, with no text encoder or autoencoder"
            )
        if index["unet"][-1] not in ("UNet2DModel", *(format_1.UNET_NAMES if found == 1 else [CompactUNet.__name__])):
            raise refusal(called, index, "unet")
        return cls(folder, index)

    def path_of(self, file: str) -> Path:
        """The earliest diffusers pipelines keep everything at the top."""
        for path in (self.folder / file, self.folder / Path(file).name):
            if path.is_file():
                return path
        never = ", and Legible never opens pickled weights" if file == WEIGHTS else ""
        raise InputError(f"{self.folder} is not a whole checkpoint: it has no {file}{never}")

    def unet(self) -> Any:
        self.path_of(PARTS[0])
        folder = self.path_of(WEIGHTS).parent
        if self.index["unet"][-1] == "UNet2DModel":
            return load_model(diffusers.UNet2DModel, folder)
        return load_model(CompactUNet, folder, **(format_1.UNSTATED if self.index.get(FORMAT_KEY) == 1 else {}))

    def scheduler(self) -> Any:
        name = str(self.index["scheduler"][-1])
        kind: Any = {kind.__name__: kind for kind in SAMPLERS.values()}.get(name)
        if kind is None and name.endswith("Scheduler") and self.index["scheduler"][0] == "diffusers":
            kind = getattr(diffusers, name, None)
        if kind is None or not issubclass(kind, diffusers.SchedulerMixin):
            raise refusal(self.folder, self.index, "scheduler")
        with loading(path := self.path_of(PARTS[2])):
            return kind.from_config(json.loads(path.read_bytes(), parse_constant=refuse_nan))

    def classifiers(self) -> Classifiers:
        with loading(self.folder / classifiers.FOLDER):
            if self.index.get(FORMAT_KEY) == 1:
                return format_1.classifiers_for(self.folder)
            return Classifiers.read(self.folder / classifiers.FOLDER)

    def lineage(self) -> Lineage:
        name = self.index.get("_class_name", Lineage.class_name)
        return Lineage(name, {file: (self.folder / file).read_bytes() for file in self.code_files()})

    def code_files(self) -> list[str]:
        """The file that defines a pipeline of someone's own kind, which plain diffusers needs in order to open it."""
        return [file for file in named_code(self.index) if (self.folder / file).is_file()]

    def files(self) -> list[str]:
        return [file for file in FILES if (self.folder / file).is_file()] + self.code_files()


def refusal(checkpoint: str | Path, index: dict[str, Any], part: str) -> InputError:
    return InputError(f"{checkpoint} names {index[part]!r} as its {part}, which Legible does not load")


def refuse_nan(word: str) -> float:
    if word == "NaN":  # some of diffusers' schedulers do store an infinity
        raise ValueError("it holds NaN")
    return float(word)


def named_code(index: dict[str, Any]) -> list[str]:
    name = index.get("_class_name")
    return [f"{name[0]}.py"] if isinstance(name, list) and name and str(name[0]).isidentifier() else []


def public_name(kind: type) -> list[str]:
    """How model_index.json names a class: by its package, not by a module that may move."""
    return [kind.__module__.partition(".")[0], kind.__name__]


def locate(name: str | os.PathLike[str], **hub_options: Any) -> Path:
    """The folder of a shipped checkpoint, a path or a Hub id."""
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
        raise InputError(f"No checkpoint at '{name}': give {', '.join(SHIPPED)}, a pipeline's folder or a Hub id")

    def fetch(*files: str) -> Path:
        try:
            return Path(snapshot_download(name, allow_patterns=list(files), **hub_options))
        except Exception as error:  # the Hub client's errors have no common base
            cause = type(error).__name__
            raise InputError(f"'{name}' is not a folder, and the Hub did not supply it ({cause})") from error

    index = Checkpoint.open(fetch(INDEX), name).index  # so another kind is refused before its weights are fetched
    return fetch(*FILES, *(Path(file).name for file in PARTS), *named_code(index))
