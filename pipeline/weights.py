"""Loading diffusers models from safetensors, from any thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from diffusers.models.modeling_utils import ModelMixin
from safetensors import SafetensorError

from pipeline.errors import InputError

Model = TypeVar("Model", bound=ModelMixin)

# While diffusers loads a model it patches torch for the whole process, so loads take turns.
_lock = threading.RLock()


@contextmanager
def loading(folder: Path) -> Iterator[None]:
    with _lock:
        try:
            yield
        except InputError:
            raise
        except (OSError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"{folder} is damaged or incomplete: {cause}") from error


def load_frozen(kind: type[Model], folder: Path) -> Model:
    if not folder.is_dir():
        raise InputError(f"{folder} is missing; `legible pretrain` makes the classifiers")
    with loading(folder):
        return kind.from_pretrained(folder, use_safetensors=True).requires_grad_(False)
