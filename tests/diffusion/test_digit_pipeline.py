import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from diffusers import DiffusionPipeline

from pipeline import DigitPipeline, LegibleError, SampleSettings
from pipeline.diffusion.checkpoint import INDEX, WEIGHTS
from pipeline.diffusion.schedulers import SAMPLERS


def write(pipe, labels, seed=0, **options):
    return pipe(labels, generator=torch.Generator().manual_seed(seed), output_type="pt", **options).images


def test_output_types_show_the_same_image(pipe):
    assert isinstance(pipe, DiffusionPipeline)
    pil, array = (pipe([3], generator=torch.Generator().manual_seed(0), output_type=t).images[0] for t in ("pil", "np"))
    assert (pil.mode, pil.size, array.shape) == ("L", (28, 28), (28, 28, 1))
    assert np.allclose(np.asarray(pil) / 255, array[..., 0], atol=0.002)
    assert np.array_equal(write(pipe, [3])[0, 0], array[..., 0])
    assert np.array_equal(pipe.sample(SampleSettings(digits=3, count=1))[0], pil)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_sample_does_not_depend_on_its_batch(pipe, sampler):
    alone, crowded = write(pipe, [5, 5], sampler=sampler), write(pipe, [1, 5, *[8] * 70, 5], sampler=sampler)
    assert torch.allclose(alone, crowded[[1, -1]], atol=2e-3)
    assert not torch.allclose(alone[0], alone[1], atol=0.3)


def test_rows_are_a_slice_of_the_whole(pipe):
    settings = SampleSettings(digits="72", count=5, seed=3)
    assert torch.allclose(pipe.sample(settings, range(3, 8)).int(), pipe.sample(settings)[3:8].int(), atol=1)


def test_a_generator_for_each_sample(pipe):
    generators = [torch.Generator().manual_seed(seed) for seed in (4, 9)]
    assert torch.allclose(
        pipe([2, 6], generator=generators, output_type="pt").images[1], write(pipe, [6], 9), atol=2e-3
    )


def test_threads_share_a_pipeline(pipe):
    def call(i):
        return write(pipe, [i, i], seed=i, num_inference_steps=4 + i)

    with ThreadPoolExecutor(6) as pool:
        for i, images in enumerate(pool.map(call, range(6))):
            assert torch.allclose(images, call(i), atol=2e-3)


def test_a_callback_sees_each_step_and_may_replace_the_latents(pipe):
    seen = []

    def callback(pipeline, step, timestep, tensors):
        seen.append((step, sorted(tensors)))
        return {"latents": tensors["latents"] * 0 + 9} if step == 2 else {}

    options = {"callback_on_step_end": callback, "callback_on_step_end_tensor_inputs": ["latents", "denoised"]}
    assert write(pipe, [1], num_inference_steps=3, **options).min() == 1
    assert seen == [(step, ["denoised", "latents"]) for step in range(3)]


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_saving_keeps_the_images_and_the_scheduler(pipe, tmp_path, sampler):
    pipe.scheduler = SAMPLERS[sampler].from_config(pipe.scheduler.config)
    pipe.save_pretrained(tmp_path / "mön modèle")
    loaded = DigitPipeline.from_pretrained(tmp_path / "mön modèle").to("cpu")
    assert type(loaded.scheduler) is SAMPLERS[sampler]
    assert torch.equal(write(loaded, [4]), write(pipe, [4]))
    assert not any("checkpoints" in path.read_text() for path in tmp_path.rglob("*.json"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"class_labels": [10]}, "0 to 9"),
        ({"class_labels": [1.5]}, "0 to 9"),
        ({"class_labels": "five"}, "0 to 9"),
        ({"class_labels": []}, "between 1 and"),
        ({"guidance_scale": float("nan")}, "guidance cannot be nan"),
        ({"num_inference_steps": 0}, "steps cannot be 0"),
        ({"output_type": "jpeg"}, "output_type"),
        ({"generator": [torch.Generator()] * 2}, "2 generators"),
        ({"latents": torch.zeros(1, 28, 28)}, "shape"),
    ],
)
def test_bad_arguments_are_named(pipe, options, cause):
    with pytest.raises(LegibleError, match=cause):
        pipe(**{"class_labels": [1], **options})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"_legible_format": 2}, "upgrade Legible"),
        ({"unet": ["planted", "Model"]}, "does not load"),
        ({"scheduler": ["planted", "Model"]}, "does not load"),
    ],
)
def test_a_foreign_index_is_refused_and_nothing_it_names_is_run(pipe, tmp_path, change, cause):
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
