import gzip
import hashlib
import json
import shutil
import signal
import struct

import pytest
import torch
from safetensors.torch import load_file

from pipeline import DigitPipeline, LegibleError
from pipeline.cli import main
from pipeline.diffusion.checkpoint import WEIGHTS
from pipeline.files import lock_folder
from pipeline.training import data, losses, pretrain

TINY = ["--steps", "12", "--classifier-steps", "2", "--batch-size", "16", "--save-every", "6"]


def idx(tensor):
    return (
        bytes([0, 0, 8, tensor.ndim]) + struct.pack(f">{tensor.ndim}I", *tensor.shape) + tensor.byte().numpy().tobytes()
    )


@pytest.fixture
def mnist(tmp_path, digits):
    folder = tmp_path / "mnist"
    folder.mkdir()
    for split, rows in (("train", slice(0, None, 6)), ("t10k", slice(1, None, 6))):
        (folder / f"{split}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(digits[rows])))
        (folder / f"{split}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(torch.arange(300)[rows] // 30)))
    return folder


def test_pretraining_learns_resumes_exactly_and_makes_all_that_evaluation_needs(mnist, tmp_path, monkeypatch, capsys):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    main(["pretrain", "--data", str(mnist), "--out", str(whole), *TINY])
    with monkeypatch.context() as patch:
        patch.setattr(pretrain.Pretraining, "draw_sheet", lambda *_: signal.raise_signal(signal.SIGTERM))
        with pytest.raises(SystemExit, match="130"):
            main(["pretrain", "--data", str(mnist), "--out", str(broken), *TINY])
    assert load_file(broken / "training/unet.safetensors")["step"] == 7, "it saved where it stopped"
    with lock_folder(broken), pytest.raises(SystemExit, match="still going"):
        main(["pretrain", "--resume", str(broken)])
    other = shutil.copytree(mnist, tmp_path / "other")
    shutil.copy(other / "t10k-images-idx3-ubyte.gz", other / "train-images-idx3-ubyte.gz")
    with pytest.raises(SystemExit, match="does not hold the images"):
        main(["pretrain", "--data", str(other), "--resume", str(broken)])
    main(["pretrain", "--resume", str(broken)])
    torch.testing.assert_close(load_file(whole / WEIGHTS), load_file(broken / WEIGHTS), rtol=0, atol=0)
    assert len(list((whole / "sheets").iterdir())) == 2

    trained, batch = DigitPipeline.from_pretrained(whole).unet, data.load_split(mnist, "t10k")
    after, before = (
        losses.denoising_loss(u, batch, torch.Generator().manual_seed(0), 0) for u in (trained, type(trained)())
    )
    assert after < 0.9 * before

    monkeypatch.setenv("LEGIBLE_CLASSIFIERS", str(whole / "classifiers"))
    capsys.readouterr()
    main(["evaluate", str(whole), "--count", "5", "--method", "classifier", "--json"])
    assert json.loads(capsys.readouterr().out)["real"]["count"] == 50


def test_label_dropout_replaces_that_share_of_labels(digits):
    seen = []
    batch = data.Digits(digits, torch.zeros(300, dtype=torch.long))
    losses.denoising_loss(lambda x, _, labels: seen.append(labels) or x, batch, torch.Generator().manual_seed(0), 0.25)
    assert (seen[0] == 10).float().mean() == pytest.approx(0.25, abs=0.07)


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("images-idx3-ubyte", idx(torch.zeros(50, 28, 28))[:-9], "cut or padded"),
        ("images-idx3-ubyte", idx(torch.zeros(49, 28, 28)), "49 train images but 50 labels"),
        ("images-idx3-ubyte", idx(torch.zeros(50, 32, 32)), "shape"),
        ("images-idx3-ubyte", b"<html>Not found</html>", "not an IDX file"),
        ("labels-idx1-ubyte", idx(torch.arange(50)), "ten digits"),
        ("labels-idx1-ubyte.gz", gzip.compress(bytes(99))[:12], "cut or damaged"),
    ],
    ids=range(6),
)
def test_bad_data_is_named_before_anything_is_written(mnist, tmp_path, name, contents, cause):
    (mnist / f"train-{name}").write_bytes(contents)
    with pytest.raises(SystemExit, match=cause):
        main(["pretrain", "--data", str(mnist), "--out", str(tmp_path / "out")])
    assert not (tmp_path / "out").exists()


def test_a_download_is_checked(mnist, tmp_path, monkeypatch):
    with pytest.raises(LegibleError, match="checksum"):
        data.download(tmp_path / "copy", mnist.as_uri())
    sums = {path.stem: hashlib.md5(gzip.decompress(path.read_bytes())).hexdigest() for path in mnist.iterdir()}
    monkeypatch.setattr(data, "UNPACKED_MD5", sums)
    copy = data.download(tmp_path / "copy", mnist.as_uri())
    assert torch.equal(data.load_split(copy, "train").images, data.load_split(mnist, "train").images)
