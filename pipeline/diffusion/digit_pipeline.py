"""The pipeline as Legible uses it: safe loading, checked options, and samples named by their settings."""

import json
import os
from collections import deque
from collections.abc import Iterator
from dataclasses import asdict
from functools import wraps
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor

from pipeline.devices import choose_device
from pipeline.diffusion import checkpoint
from pipeline.diffusion.core import CorePipeline
from pipeline.diffusion.edm import decode
from pipeline.diffusion.noisy_classifier import shipped_score
from pipeline.diffusion.sampling import Step, draw_key, sample_generator
from pipeline.diffusion.unet import DigitUNet
from pipeline.errors import InputError
from pipeline.options import Options
from pipeline.settings import SampleSettings
from pipeline.torch_state import plain_tensors
from pipeline.weights import load_model, loading, uncompiled

BATCH = 1024
# diffusers' usual options. The last three make no difference here.
LOADING_OPTIONS = {
    *("unet", "scheduler", "dtype", "torch_dtype", "device_map"),
    *("trust_remote_code", "use_safetensors", "low_cpu_mem_usage"),
}


class DigitPipeline(CorePipeline):
    classifier_score = staticmethod(shipped_score)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], **kwargs: Any) -> "DigitPipeline":
        """Open `base`, `tuned`, a folder or a Hub id. `unet=` and `scheduler=` replace the stored ones.

        diffusers' own loader imports whatever a checkpoint names, so the components are built here.
        """
        hub_options = {name: kwargs.pop(name) for name in checkpoint.HUB_OPTIONS if name in kwargs}
        if unknown := kwargs.keys() - LOADING_OPTIONS:
            raise InputError(f"from_pretrained has no option called {unknown.pop()}")
        device, dtype = mapped_device(kwargs.get("device_map")), kwargs.get("dtype") or kwargs.get("torch_dtype")
        if not isinstance(dtype, torch.dtype | None):
            raise InputError(f"dtype cannot be {dtype!r}: it should be one of torch's, such as torch.float16")
        folder = checkpoint.locate(pretrained_model_name_or_path, **hub_options)
        with loading(folder):
            scheduler_kind = checkpoint.check(folder)
            scheduler = kwargs.get("scheduler") or scheduler_kind.from_pretrained(folder / "scheduler")
            unet = kwargs.get("unet") or load_model(DigitUNet, folder / "unet")
        with plain_tensors():
            return cls(torch.nn.Module.to(unet, device=device, dtype=dtype), scheduler)

    def to_json_string(self) -> str:
        """The text of model_index.json."""
        index = json.loads(super().to_json_string())
        index |= {
            name: checkpoint.public_name(type(uncompiled(component))) for name, component in self.components.items()
        }
        return json.dumps({**index, checkpoint.FORMAT_KEY: checkpoint.FORMAT}, indent=2, sort_keys=True) + "\n"

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        if not kwargs.get("safe_serialization", True):
            raise InputError("Legible stores weights only as safetensors")
        uncompiled(self.unet).register_to_config(_name_or_path="")  # a path of this machine
        try:
            super().save_pretrained(os.fspath(save_directory), **kwargs)
        except SafetensorError as error:  # how it reports a full disk
            raise OSError(None, str(error), os.fspath(save_directory)) from error

    def checked(self, options: Options) -> Options:
        return SampleSettings(**asdict(options)).options

    @wraps(CorePipeline.__call__)
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with plain_tensors():
            return super().__call__(*args, **kwargs)

    @torch.no_grad()
    @plain_tensors()
    def sample(self, settings: SampleSettings, rows: range | None = None) -> Tensor:
        """The uint8 images (N, 28, 28) of `settings.labels`, or of some `rows` of them, as the page makes them."""
        rows = range(len(settings.digits) * settings.count) if rows is None else rows
        batches = (self.steps_of(settings, rows[i : i + BATCH]) for i in range(0, len(rows), BATCH))
        return torch.cat([decode(deque(steps, maxlen=1).pop().next_x).cpu() for steps in batches])

    def steps_of(self, settings: SampleSettings, rows: range) -> Iterator[Step]:
        """The steps that lead to those rows of `sample(settings)`."""
        key = draw_key(torch.Generator().manual_seed(settings.seed))
        places = [settings.place(row) for row in rows]
        generators = [sample_generator(key, digit, index) for digit, index in places]
        return self.trajectory([digit for digit, _ in places], settings.options, generators)


def mapped_device(device_map: Any) -> torch.device | None:
    """The network is small, so a strategy such as "balanced" puts all of it on the best device."""
    if device_map is None:
        return None
    places = set(device_map.values()) if isinstance(device_map, dict) else {device_map}
    if len(places) != 1:
        raise InputError("device_map should name one device, since the network is not split")
    (place,) = places
    if place in ("balanced", "balanced_low_0", "sequential"):
        return choose_device("auto")
    return choose_device(f"cuda:{place}" if isinstance(place, int) else place)
