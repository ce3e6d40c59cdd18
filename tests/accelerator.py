"""A stand-in accelerator. It computes on the CPU, but refuses what CUDA or MPS would.

Torch cannot forget a backend, so install it only in a process of its own.
"""

from functools import partial

import torch
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

NAME = "standin"
aten = torch.ops.aten
COPIES = (aten.copy_.default, aten._to_copy.default)
INDEXING = (aten.index.Tensor, aten.index_put.default, aten.index_put_.default, aten._index_put_impl_.default)
operators = set()  # all that ran on it


class Backend(_DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        if values.dtype == torch.float64:
            raise TypeError(f"{NAME} has no float64")
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = cls._make_wrapper_subclass(cls, values.shape, device=f"{NAME}:0", **layout)
        tensor.held = values
        return tensor

    def tolist(self):
        return self.held.tolist()

    def untyped_storage(self):  # savers ask for these two, to find weights that are tied
        return self.held.untyped_storage()

    def data_ptr(self):
        return self.held.data_ptr()

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        return torch.nn.Parameter(copy, self.requires_grad) if isinstance(self, torch.nn.Parameter) else copy

    def __format__(self, spec):
        return format(self.held, spec)

    def __repr__(self):
        return f"OnDevice({self.held})"

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return run(operator, *args, **kwargs or {})


def each(change, item):
    """torch's tree_map would take most of the time."""
    return type(item)([each(change, part) for part in item]) if isinstance(item, list | tuple) else change(item)


def unwrapped(operator, place, item):
    """As on CUDA, the CPU may supply only what is copied, indices, and single numbers that are not written to."""
    if isinstance(item, OnDevice):
        return item.held
    if isinstance(item, torch.Generator):
        raise RuntimeError(f"{operator} on {NAME} was given a CPU generator")
    if isinstance(item, torch.Tensor) and operator not in COPIES and not (operator in INDEXING and place == 1):
        takes_numbers = torch.Tag.pointwise in operator.tags or operator in INDEXING
        if item.ndim or not takes_numbers or (operator._schema.is_mutable and place in (0, "out")):
            raise RuntimeError(f"{operator} was given tensors on both {NAME} and the CPU")
    return "cpu" if place == "device" else item


def run(operator, *args, **kwargs):
    operators.add(operator)
    result = operator(
        *(each(partial(unwrapped, operator, place), item) for place, item in enumerate(args)),
        **{place: each(partial(unwrapped, operator, place), item) for place, item in kwargs.items()},
    )
    if operator._schema.is_mutable and isinstance(result, torch.Tensor):
        return kwargs.get("out", args[0])
    if kwargs.get("device") == torch.device("cpu"):
        return result
    return each(lambda item: OnDevice(item) if isinstance(item, torch.Tensor) else item, result)


def install():
    _setup_privateuseone_for_python_backend(NAME, Backend())
    # What has no tensor of ours among its arguments, or is called with Python's dispatch off, arrives here.
    install.library = library = torch.library.Library("aten", "IMPL")
    for operator in (aten.empty.memory_format, aten.empty_strided.default, aten.arange.default):
        library.impl(operator, partial(run, operator), "PrivateUse1")
    library.impl("_copy_from", lambda source, target, _=False: run(aten.copy_.default, target, source), "PrivateUse1")
