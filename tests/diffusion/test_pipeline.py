from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from diffusers import DiffusionPipeline

from pipeline import DigitPipeline, LegibleError, SampleSettings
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


def test_classes_may_be_named_and_repeated(pipe):
    assert torch.equal(write(pipe, ["3", 5], batch_size=2), write(pipe, [3, 3, 5, 5]))


@pytest.mark.parametrize("draw", [lambda pipe: pipe([1]), lambda pipe: pipe.sample(SampleSettings(count=1))])
def test_output_that_is_not_finite_is_an_error(pipe, draw):
    pipe.unet.stem.weight.data.fill_(3e38)  # finite, so loading would not refuse it
    with pytest.raises(LegibleError, match="drew NaN or infinity"):
        draw(pipe)
