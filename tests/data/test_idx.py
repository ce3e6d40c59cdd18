import gzip
import hashlib
import struct

import numpy as np
import pytest

from pipeline.data import idx_names, mnist
from pipeline.data.reading import read_dataset
from pipeline.errors import InputError

LABELS = np.arange(24) % 3
PLAIN = "{split}-{kind}-idx{rank}-ubyte"


@pytest.fixture
def write(tmp_path, marks, save_idx):
    def make(pattern=PLAIN, labels=LABELS, test="t10k"):
        for split in ("train", test):
            save_idx(tmp_path / pattern.format(split=split, kind="images", rank=3), marks(len(labels)))
            save_idx(tmp_path / pattern.format(split=split, kind="labels", rank=1), labels)
        return tmp_path

    return make


@pytest.mark.parametrize(
    "pattern", [PLAIN, f"{PLAIN}.gz", "{split}-{kind}.idx{rank}-ubyte", f"MNIST/raw/{PLAIN}", f"{PLAIN}/{PLAIN}"]
)
def test_forms_keep_their_order(write, marks, pattern):
    data = read_dataset(write(pattern))
    assert (data.classes, data.ink, data.notes) == (("0", "1", "2"), "light", ())
    for images, labels in (data.train, data.test):
        assert np.array_equal(images, marks(24))
        assert np.array_equal(labels, LABELS)


def test_packed_and_unpacked_copies_are_one_set(write):
    write(f"{PLAIN}.gz")
    assert len(read_dataset(write()).train.images) == 24


def test_emnist(write, marks):
    write(f"emnist-digits-{PLAIN}.gz", test="test")
    root = write(f"emnist-letters-{PLAIN}.gz", LABELS + 1, test="test")
    (root / "emnist-letters-mapping.txt").write_text("1 65 97\n2 66 98\n3 67 99\n")
    with pytest.raises(InputError, match=r"give the path of one: emnist-digits-train-images.*, emnist-letters"):
        read_dataset(root)
    data = read_dataset(root / "emnist-letters-train-images-idx3-ubyte.gz")
    assert data.classes == ("A", "B", "C")
    assert np.array_equal(data.train.labels, LABELS)
    assert np.array_equal(data.test.images, marks(24).swapaxes(1, 2))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_classes_txt_names_the_labels_in_order(write, encoding):
    root = write()
    (root / "classes.txt").write_bytes("tall hat\r\ne\u0301\r\nお\r\n\r\n".encode(encoding))
    assert read_dataset(root).classes == ("tall hat", "é", "お")


def test_fashion_is_known_by_its_labels(write, monkeypatch):
    labels = np.arange(40, dtype=np.uint8) % 10
    monkeypatch.setattr(idx_names, "FASHION_MD5", [hashlib.md5(labels).hexdigest()])
    assert read_dataset(write(labels=labels)).classes[::9] == ("T-shirt/top", "Ankle boot")


def test_images_alone_are_unconditional(tmp_path, save_idx, marks):
    data = read_dataset(save_idx(tmp_path / "t10k-images-idx3-ubyte", marks(9)))
    assert (data.classes, len(data.train.images), len(data.test.images)) == ((), 5, 4)


def header(*shape):
    return bytes([0, 0, 8, len(shape)]) + struct.pack(f">{len(shape)}I", *shape)


BAD = {
    "not an IDX file": ("train-images-idx3-ubyte", b"<html>Not found, sorry</html>"),
    "idx3-ubyte is cut or padded": ("train-images-idx3-ubyte", header(24, 16, 16) + bytes(99)),
    "idx1-ubyte is cut or padded": ("train-labels-idx1-ubyte", gzip.compress(header(24) + bytes(10**6))),
    "cut or damaged": ("train-images-idx3-ubyte", gzip.compress(header(24, 16, 16) + bytes(6144))[:-9]),
    "over 2 GiB": ("train-images-idx3-ubyte", header(24, 60_000, 60_000)),
    "the limit is 1,000,000": ("train-images-idx3-ubyte", header(2**31, 16, 16)),
    "24 images but .* 2 labels": ("train-labels-idx1-ubyte", header(2) + bytes(2)),
    "2 names for 3 classes": ("classes.txt", b"a\nb\n"),
    "two classes named a": ("classes.txt", b"a\nb\na\n"),
    "none for label 2": ("mapping.txt", b"0 65\n1 66\n"),
    "a label and a character's code": ("mapping.txt", b"0 A\n"),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_files(write, cause):
    root, (name, contents) = write(), BAD[cause]
    (root / name).write_bytes(contents)
    with pytest.raises(InputError, match=cause):
        read_dataset(root)


def test_missing_labels_are_refused(write):
    root = write()
    (root / "train-labels-idx1-ubyte").unlink()
    with pytest.raises(InputError, match="train-images-idx3-ubyte has no file of labels"):
        read_dataset(root)


def test_a_download_is_checked_and_mended(write, monkeypatch):
    root = write(f"mirror/{PLAIN}.gz")
    mirror, copy = root / "mirror", root / "copy"
    with pytest.raises(InputError, match="Cannot download"):
        mnist.download(copy, (root / "nowhere").as_uri())
    with pytest.raises(InputError, match="checksum"):
        mnist.download(copy, mirror.as_uri())
    assert not any(copy.glob("*ubyte*"))
    sums = {path.stem: hashlib.md5(gzip.decompress(path.read_bytes())).hexdigest() for path in mirror.iterdir()}
    monkeypatch.setattr(mnist, "UNPACKED_MD5", sums)
    (copy / "train-images-idx3-ubyte").write_bytes(b"half")
    assert read_dataset(mnist.download(copy, mirror.as_uri())).checksum == read_dataset(mirror).checksum
