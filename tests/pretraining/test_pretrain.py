import gzip
import json
import shutil
import signal
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file, save_file

from pipeline import CompactUNet, LegiblePipeline
from pipeline.data.spec import DIGITS
from pipeline.diffusion.checkpoint import WEIGHTS
from pipeline.pretraining import fitting, losses
from pipeline.pretraining.batches import Batch
from pipeline.pretraining.plan import Plan
from pipeline.pretraining.pretrain import Pretraining
from pipeline.pretraining.scales import Scales
from pipeline.system.files import lock_folder
from tests.pictures import TINY, photographs, write_folders, write_idx
from tests.support import legible

SHORT = "--steps 12 --classifier-steps 1 --batch-size 16 --save-every 6"
LABELS = torch.arange(300) // 30
SCALES = Scales(sigma_data=0.6, sigma_max=20)

pytestmark = pytest.mark.usefixtures("elsewhere", "few_samples")


@pytest.fixture
def mnist(tmp_path, digits):
    for split, rows in (("train", slice(0, None, 6)), ("t10k", slice(1, None, 6))):
        write_idx(tmp_path / f"mnist/{split}-images-idx3-ubyte.gz", digits[rows])
        write_idx(tmp_path / f"mnist/{split}-labels-idx1-ubyte.gz", LABELS[rows])
    return tmp_path / "mnist"


@pytest.fixture
def stop_after_first_sheet(monkeypatch):
    def run(line):
        with monkeypatch.context() as patch:
            patch.setattr(Pretraining, "draw_sheet", lambda *_: signal.raise_signal(signal.SIGTERM))
            with pytest.raises(SystemExit, match="130"):
                legible(line)

    return run


def test_it_learns_resumes_exactly_and_makes_all_that_evaluation_needs(mnist, digits, stop_after_first_sheet, capsys):
    whole, broken = Path("whole"), Path("broken")
    legible(f"pretrain --data mnist --out whole {SHORT}")
    stop_after_first_sheet(f"pretrain --data mnist --out broken {SHORT}")
    assert load_file(broken / "training/unet.safetensors")["step"] == 7, "it saved where it stopped"
    with lock_folder(broken), pytest.raises(SystemExit, match="still going"):
        legible("pretrain --resume broken")
    other = shutil.copytree(mnist, Path("other"))
    shutil.copy(other / "t10k-images-idx3-ubyte.gz", other / "train-images-idx3-ubyte.gz")
    with pytest.raises(SystemExit, match="does not hold the images"):
        legible("pretrain --data other --resume broken")
    legible("pretrain --resume broken")
    torch.testing.assert_close(load_file(whole / WEIGHTS), load_file(broken / WEIGHTS), rtol=0, atol=0)
    assert sorted(path.stem for path in whole.glob("sheets/*")) == ["000006", "000012", "data"]
    with pytest.raises(SystemExit, match="has finished"):
        legible("pretrain --resume broken")

    trained, batch = LegiblePipeline.from_pretrained(whole).unet, Batch(digits[1::6], LABELS[1::6])
    after, before = (
        losses.denoising_loss(unet, batch, torch.Generator().manual_seed(0), Plan.load(whole).scales, 0)
        for unet in (trained, CompactUNet.from_config(trained.config))
    )
    assert after < 0.9 * before

    capsys.readouterr()
    legible("evaluate whole --count 5 --method classifier --json")
    assert json.loads(capsys.readouterr().out)["real"]["count"] == 50


def test_one_that_the_first_release_began_goes_on_from_its_save(mnist, pipe, stop_after_first_sheet):
    """That stored only the settings, began with the U-Net, and kept no clock. Its saves are too large to keep here."""
    stop_after_first_sheet(f"pretrain --data mnist --out new {TINY} --save-every 1")
    Path("old/training").mkdir(parents=True)
    state = load_file("new/training/unet.safetensors")
    del state["seconds"]
    state |= {
        f"{part}/{name}": t.clone() for name, t in pipe.unet.state_dict().items() for part in ("model", "average")
    }
    save_file(state, "old/training/unet.safetensors")
    settings = {"steps": 3, "classifier_steps": 1, "batch_size": 8, "learning_rate": 1e-5, "label_dropout": 0.12}
    Path("old/pretrain.json").write_text(json.dumps(settings | {"precision": "fp32", "save_every": 1, "seed": 0}))

    with pytest.raises(SystemExit, match="does not record its data: pass --data"):
        legible("pretrain --resume old")
    legible("pretrain --resume old --data mnist")
    resumed = LegiblePipeline.from_pretrained("old")
    assert (resumed.images, resumed.scheduler.config.sigma_max) == (DIGITS, pipe.scheduler.config.sigma_max)
    assert 0 < (resumed.unet.to_dense.weight - pipe.unet.to_dense.weight).abs().max() < 1e-3


def test_a_budget_in_seconds_is_shared_by_the_networks_and_kept_across_a_stop(monkeypatch, stop_after_first_sheet):
    write_folders("data", photographs())
    monkeypatch.setattr(fitting, "time", SimpleNamespace(monotonic=count().__next__))  # each step takes a second
    stop_after_first_sheet("pretrain --data data --size 8 --seconds 12 --batch-size 4 --save-every 5 --out model")
    legible("pretrain --resume model")
    steps = {path.stem: int(load_file(path)["step"]) for path in Path("model/training").iterdir()}
    assert steps == {"noisy": 1, "reward": 1, "judge": 1, "unet": 9}


def test_label_dropout_replaces_that_share_of_labels(pipe, digits):
    seen = []
    pipe.unet.forward = lambda x, _, labels: seen.append(labels) or x
    losses.denoising_loss(pipe.unet, Batch(digits, 0 * LABELS), torch.Generator().manual_seed(0), SCALES, 0.25)
    assert (seen[0] == 10).float().mean() == pytest.approx(0.25, abs=0.07)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("images-idx3", lambda path: write_idx(path, torch.zeros(49, 28, 28)), "49"),
        ("images-idx3", lambda path: path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes())[:-9])), "cut"),
        ("images-idx3", lambda path: path.write_bytes(gzip.compress(b"<html>Not found</html>")), "not an IDX file"),
        ("labels-idx1", lambda path: path.write_bytes(path.read_bytes()[:12]), "damaged"),
        ("labels-idx1", lambda path: write_idx(path, torch.arange(50)), "has only"),
    ],
    ids=range(5),
)
def test_bad_data_is_named_before_anything_is_written(mnist, name, damage, cause):
    damage(mnist / f"train-{name}-ubyte.gz")
    with pytest.raises(SystemExit, match=cause):
        legible("pretrain --data mnist --out out")
    assert not Path("out").exists()
