"""MNIST, from a folder of IDX files or downloaded."""

import gzip
import hashlib
import math
import struct
import urllib.request
import zlib
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from pipeline.errors import InputError

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist"
UNPACKED_MD5 = {
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
}


class Digits(NamedTuple):
    images: Tensor  # uint8 (N, 28, 28), white on black
    labels: Tensor  # int64 (N,)


def load_split(folder: Path, split: str) -> Digits:
    """The `train` or `t10k` split, gzipped or not."""
    images = read_idx(find_idx(folder, f"{split}-images-idx3-ubyte"), item_shape=(28, 28))
    labels = read_idx(find_idx(folder, f"{split}-labels-idx1-ubyte"), item_shape=()).long()
    if len(images) != len(labels):
        raise InputError(f"{folder} has {len(images)} {split} images but {len(labels)} labels")
    if labels.unique().tolist() != list(range(10)):
        raise InputError(f"The {split} labels in {folder} must be the ten digits, all present")
    return Digits(images, labels)


def find_idx(folder: Path, name: str) -> Path:
    for candidate in (name, f"{name}.gz", name.replace("-idx", ".idx")):
        if (folder / candidate).is_file():
            return folder / candidate
    raise InputError(f"{folder} has no {name} or {name}.gz")


def read_idx(path: Path, item_shape: tuple[int, ...]) -> Tensor:
    data = unpack(path.read_bytes(), str(path)) if path.suffix == ".gz" else path.read_bytes()
    rank = 1 + len(item_shape)
    start = 4 + 4 * rank
    if len(data) <= start or data[:4] != bytes([0, 0, 8, rank]):
        raise InputError(f"{path} is not an IDX file of bytes with {rank} dimension(s)")
    shape = struct.unpack(f">{rank}I", data[4:start])
    if shape[1:] != item_shape:
        raise InputError(f"{path} holds items of shape {shape[1:]}, not {item_shape}")
    if len(data) - start != math.prod(shape):
        raise InputError(f"{path} is cut or padded: {len(data) - start} bytes of {math.prod(shape)}")
    return torch.frombuffer(bytearray(data[start:]), dtype=torch.uint8).reshape(shape)


def unpack(data: bytes, source: str) -> bytes:
    try:
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{source} is cut or damaged: {error}") from error


def download(folder: Path, mirror: str = MIRROR) -> Path:
    """Fetch the files that `folder` lacks or holds damaged, and check them."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, md5 in UNPACKED_MD5.items():
        path, url = folder / name, f"{mirror}/{name}.gz"
        if path.exists() and hashlib.md5(path.read_bytes()).hexdigest() == md5:
            continue
        try:
            with urllib.request.urlopen(url, timeout=60) as response:
                data = unpack(response.read(), url)
        except OSError as error:
            raise InputError(f"Cannot download {url} ({error}); pass a folder with --data") from error
        if hashlib.md5(data).hexdigest() != md5:
            raise InputError(f"{url} does not have MNIST's checksum")
        path.write_bytes(data)
    return folder
