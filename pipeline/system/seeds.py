"""Independent random streams, named by what they are for."""

import hashlib

import torch


def stream(*name: int | str) -> torch.Generator:
    """The same name gives the same numbers on every device, since they are drawn on the CPU."""
    digest = hashlib.blake2b(repr(name).encode(), digest_size=8).digest()
    return torch.Generator().manual_seed(int.from_bytes(digest, "little"))
