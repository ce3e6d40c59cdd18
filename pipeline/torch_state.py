"""Working the same whatever the calling program has told torch, and leaving that as it was."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

FULL = ("none", "ieee")


@contextmanager
def plain_tensors() -> Iterator[None]:
    """New tensors are ordinary fp32 ones on the CPU, which may be trained or kept for a later call."""
    with ExitStack() as stack:
        gradients = torch.is_grad_enabled()
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.set_grad_enabled(gradients))  # leaving inference mode turns them on
        if torch.get_default_dtype() != torch.float32:
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(torch.float32)
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        yield


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """A ratio sums a difference for each pixel, so bf16 or TF32 would move it from 1 before any update."""
    backends: Any = torch.backends
    operations = [backends.mkldnn.matmul, backends.mkldnn.conv]
    if device.type == "cuda":
        operations += [backends.cuda.matmul, backends.cudnn.conv]
    with ExitStack() as stack:
        stack.enter_context(plain_tensors())
        for kind in {"cpu", device.type}:
            if torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind):
                stack.enter_context(torch.autocast(kind, enabled=False))
        if any(operation.fp32_precision not in FULL for operation in operations):
            # Each level inherits from the one before, so only values that were really set are changed and put back.
            for level in (backends, backends.cudnn, *operations):
                if level.fp32_precision != "ieee":
                    stack.callback(setattr, level, "fp32_precision", level.fp32_precision)
                    level.fp32_precision = "ieee"
        yield
