"""Safetensors: loading from any thread, and saving in one step."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from diffusers.models.modeling_utils import ModelMixin
from safetensors import SafetensorError
from safetensors.torch import save
from torch import Tensor

from pipeline.errors import InputError
from pipeline.files import write_whole

Model = TypeVar("Model", bound=ModelMixin)

# While diffusers loads a model it patches torch for the whole process, so loads take turns.
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # nor may ZeroGPU fork in the middle of one
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever a damaged file raises into one line that names it."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, TypeError, KeyError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{path} is damaged or incomplete: {cause}") from error


@contextmanager
def loading(folder: Path) -> Iterator[None]:
    with _lock, reading(folder):
        yield


def save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    write_whole(path, save(tensors, metadata={"format": "pt"}))


def load_frozen(kind: type[Model], folder: Path) -> Model:
    if not folder.is_dir():
        raise InputError(f"{folder} is missing; `legible pretrain` makes the classifiers")
    with loading(folder):
        return kind.from_pretrained(folder, use_safetensors=True).requires_grad_(False)
