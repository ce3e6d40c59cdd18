import json
import shutil

import pytest
import torch

from pipeline import DigitPipeline, LegibleError, SampleSettings
from pipeline.diffusion.checkpoint import FORMAT, INDEX, WEIGHTS
from pipeline.system.locations import CHECKPOINTS
from tests.models import diffusers_pipeline, foreign, pets


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"_legible_format": FORMAT + 1}, "upgrade Legible"),
        ({"unet": ["planted", "Model"]}, "does not load"),
        ({"scheduler": ["planted", "Model"]}, "does not load"),
    ],
)
def test_a_strange_index_is_refused_and_nothing_it_names_is_run(pipe, tmp_path, change, cause):
    pipe.save_pretrained(tmp_path)
    (tmp_path / "unet/planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / INDEX).write_text(json.dumps(json.loads((tmp_path / INDEX).read_text()) | change))
    with pytest.raises(LegibleError, match=cause):
        DigitPipeline.from_pretrained(tmp_path, trust_remote_code=True)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("file", [WEIGHTS, INDEX, "unet/config.json", "scheduler/scheduler_config.json"])
def test_a_cut_or_missing_file_is_named(pipe, tmp_path, file):
    pipe.save_pretrained(tmp_path)
    (tmp_path / file).write_bytes((tmp_path / file).read_bytes()[:60])
    with pytest.raises(LegibleError, match="damaged or incomplete"):
        DigitPipeline.from_pretrained(tmp_path)
    (tmp_path / file).unlink()
    with pytest.raises(LegibleError, match=f"has no {file}"):
        DigitPipeline.from_pretrained(tmp_path)


def test_one_nan_in_a_checkpoint_is_named(pipe, tmp_path):
    pipe.unet.to_dense.weight.data[3, 3] = torch.nan
    pipe.save_pretrained(tmp_path)
    with pytest.raises(LegibleError, match=r"to_dense\.weight holds NaN"):
        DigitPipeline.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    "file", ["judge/config.json", "reward/diffusion_pytorch_model.safetensors", "reference.safetensors"]
)
def test_a_missing_part_of_the_classifiers_is_named(pipe, tmp_path, file):
    pipe.save_pretrained(tmp_path)
    (tmp_path / "classifiers" / file).unlink()
    with pytest.raises(LegibleError, match=f"damaged or incomplete.*{file}"):
        DigitPipeline.from_pretrained(tmp_path)


def test_a_model_saved_over_another_keeps_nothing_of_its_classifiers(pipe, tmp_path):
    pipe.save_pretrained(tmp_path)
    foreign().save_pretrained(tmp_path)
    assert DigitPipeline.from_pretrained(tmp_path).classifiers.checksum is None


def test_classifiers_of_other_images_are_refused(pipe, tmp_path):
    pets().save_pretrained(tmp_path)
    shutil.copytree(CHECKPOINTS / "base/classifiers", tmp_path / "classifiers")
    pipe.register_modules(**pets().components)
    for use in (lambda: DigitPipeline.from_pretrained(tmp_path), lambda: pipe.sample(SampleSettings())):
        with pytest.raises(LegibleError, match="classifiers of other images"):
            use()


def test_the_old_flat_layout_opens(tmp_path):
    diffusers_pipeline().save_pretrained(tmp_path)
    for path in list(tmp_path.glob("*/*")):
        path.rename(tmp_path / path.name)
    settings = SampleSettings(count=2, steps=2)
    assert torch.equal(DigitPipeline.from_pretrained(tmp_path).sample(settings), foreign().sample(settings))


class Planted:
    def __reduce__(self):
        return open, ("ran", "w")


def test_pickled_weights_are_refused_and_never_opened(tmp_path, elsewhere):
    diffusers_pipeline().save_pretrained("model")
    (weights := tmp_path / "model" / WEIGHTS).unlink()
    torch.save(Planted(), weights.with_suffix(".bin"))
    with pytest.raises(LegibleError, match="never opens pickled weights"):
        DigitPipeline.from_pretrained("model", use_safetensors=False)
    assert not (tmp_path / "ran").exists()


def test_a_pipelines_own_code_is_carried_along_and_never_run(tmp_path, elsewhere):
    diffusers_pipeline().save_pretrained("model")
    (tmp_path / "model/mine.py").write_text(code := "open('ran', 'w')")
    index = json.loads((tmp_path / "model" / INDEX).read_text()) | {"_class_name": ["mine", "Mine"]}
    (tmp_path / "model" / INDEX).write_text(json.dumps(index))
    DigitPipeline.from_pretrained("model", trust_remote_code=True).save_pretrained("again")
    assert json.loads((tmp_path / "again" / INDEX).read_text())["_class_name"] == ["mine", "Mine"]
    assert (tmp_path / "again/mine.py").read_text() == code
    assert not (tmp_path / "ran").exists()
