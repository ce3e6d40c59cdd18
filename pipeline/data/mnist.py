"""Downloading MNIST."""

import gzip
import hashlib
import http.client
import io
import urllib.request
from pathlib import Path

from filelock import FileLock

from pipeline.data.messages import naming_damage
from pipeline.errors import InputError
from pipeline.system.files import LOCK, write_whole

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist"
UNPACKED_MD5 = {
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
}
MAX_FILE_BYTES = 48_000_000  # just over MNIST's largest, so whatever is cut off here fails the checksum


def download(folder: Path, mirror: str = MIRROR) -> Path:
    """Fetch the files that `folder` lacks or holds damaged, and check them."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK):  # another command may be fetching them too
        fetch_missing(folder, mirror)
    return folder


def fetch_missing(folder: Path, mirror: str) -> None:
    for name, md5 in UNPACKED_MD5.items():
        path, url = folder / name, f"{mirror}/{name}.gz"
        if path.exists() and hashlib.md5(path.read_bytes()).hexdigest() == md5:
            continue
        try:
            with urllib.request.urlopen(url, timeout=60) as response:
                packed = response.read(MAX_FILE_BYTES)
        except (OSError, http.client.HTTPException) as error:
            raise InputError(f"Cannot download {url} ({error}); pass a folder with --data") from error
        with naming_damage(url), gzip.open(io.BytesIO(packed)) as file:
            data = file.read(MAX_FILE_BYTES)
        if hashlib.md5(data).hexdigest() != md5:
            raise InputError(f"{url} does not have MNIST's checksum")
        write_whole(path, data)
