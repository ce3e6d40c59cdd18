"""Sampling diffusers' own models."""

import diffusers
import pytest
import torch

from pipeline import LegibleError, LegiblePipeline, SampleSettings
from pipeline.diffusion.schedulers import SAMPLERS
from pipeline.settings.options import METHODS
from tests.models import PREDICTIONS, diffusers_pipeline, foreign, pets

NOISE = torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0))
ZERO_SNR = {"rescale_betas_zero_snr": True}


@torch.no_grad()
def diffusers_ddim(pipe, steps, labels=None, guidance=1):
    config = {**pipe.scheduler.config, "_use_default_values": []}
    scheduler, x = diffusers.DDIMScheduler.from_config(config, timestep_spacing="trailing"), NOISE
    scheduler.set_timesteps(steps)
    for t in scheduler.timesteps:
        output = pipe.unet(x, t, labels).sample[:, :3]
        if guidance != 1:
            output = pipe.unet(x, t, torch.full_like(labels, 2)).sample.lerp(output, guidance)
        x = scheduler.step(output, t, x).prev_sample
    return x


def assert_agrees(pipe, steps, labels=None, guidance=1):
    ours = pipe([0, 0] if labels is None else labels, guidance, steps, latents=NOISE, output_type="latent").images
    theirs = diffusers_ddim(pipe, steps, labels, guidance)
    assert (ours - theirs).abs().max() < 1e-3 * theirs.abs().max()


@pytest.mark.parametrize("prediction", PREDICTIONS)
@pytest.mark.parametrize("clip", [False, True])
@pytest.mark.parametrize(("classes", "steps"), [(None, 4), (3, 6)])  # 6 does not divide the 1000 timesteps
def test_sampling_agrees_with_diffusers_ddim(prediction, clip, classes, steps):
    pipe = foreign(prediction, unet={"num_class_embeds": classes}, clip_sample=clip)
    assert_agrees(pipe, steps, classes and torch.tensor([2, 0]))


@pytest.mark.parametrize(
    ("prediction", "options"),
    [
        ("v_prediction", ZERO_SNR),
        ("sample", ZERO_SNR | {"clip_sample": False}),
        ("v_prediction", {"beta_schedule": "squaredcos_cap_v2", "clip_sample_range": 0.5}),
        ("epsilon", {"beta_schedule": "squaredcos_cap_v2", "clip_sample": False}),
        ("epsilon", {"num_train_timesteps": 50, "thresholding": True, "sample_max_value": 2.0}),
        ("epsilon", {"unet": {"out_channels": 6}, "variance_type": "learned_range"}),
    ],
)
def test_other_schedules_agree_too(prediction, options):
    assert_agrees(foreign(prediction, **options), 5)


@pytest.mark.parametrize("prediction", PREDICTIONS)
def test_guidance_agrees_with_guiding_the_networks_output(prediction):
    assert_agrees(pets(prediction), 4, torch.tensor([1, 0]), guidance=3)


@pytest.mark.parametrize("sampler", [None, *SAMPLERS])
@pytest.mark.parametrize("prediction", PREDICTIONS)
def test_every_sampler_finds_the_one_image_that_an_exact_network_knows(prediction, sampler):
    pipe = foreign(prediction, **({} if prediction == "epsilon" else ZERO_SNR))
    target = NOISE[:1].tanh()

    def exact(x, timesteps, labels):
        signal = pipe.scheduler.alphas_cumprod[timesteps].view(-1, 1, 1, 1)
        noise = (x - signal.sqrt() * target) / (1 - signal).sqrt()
        v = signal.sqrt() * noise - (1 - signal).sqrt() * target
        output = {"epsilon": noise, "v_prediction": v, "sample": target.expand_as(x)}[prediction]
        return diffusers.models.unets.unet_2d.UNet2DOutput(output)

    pipe.unet.forward = exact
    drawn = pipe(sampler=sampler, generator=torch.Generator().manual_seed(0), output_type="latent").images
    # σ is rounded to a timestep, and Heun's long corrections magnify that.
    assert (drawn - target).abs().max() < (0.05 if sampler == "heun" else 0.02)


@pytest.mark.parametrize("kind", ["DDIM", "PNDM", "EulerDiscrete", "DPMSolverMultistep", "EDMEuler"])
def test_a_grey_oblong_model_opens_with_any_usual_scheduler(tmp_path, kind):
    theirs = diffusers_pipeline(unet={"sample_size": (6, 10), "in_channels": 1, "out_channels": 1})
    theirs.scheduler = getattr(diffusers, f"{kind}Scheduler")()
    theirs.save_pretrained(tmp_path)
    assert LegiblePipeline.from_pretrained(tmp_path).sample(SampleSettings(count=2, steps=2)).shape == (2, 6, 10)


@pytest.mark.parametrize("method", [method for method in METHODS if method != "classifier"])
def test_a_model_that_names_its_classes_and_null_label_is_guided(tmp_path, method):
    pets("v_prediction").save_pretrained(tmp_path)
    pipe, settings = (
        LegiblePipeline.from_pretrained(tmp_path),
        SampleSettings(classes="hot dog", count=1, method=method),
    )
    assert not torch.equal(*(pipe.sample(settings.replace(guidance=w)) for w in (1, 9)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"unet": {"in_channels": 4, "out_channels": 4}}, "grey or RGB"),
        ({"unet": {"sample_size": None}}, "stated sample_size"),
        ({"unet": {"class_embed_type": "identity"}}, "num_class_embeds"),
        ({"prediction": "flow"}, "ε, v and sample models"),
        *(
            ({"unet": {"num_class_embeds": 3}, "notes": notes}, "entry may give up to 3 classes")
            for notes in (
                {"null_label": 0},
                {"null_label": 2.5},
                {"classes": list("abcd")},
                {"classes": ["a", "a"]},
                {"classes": 3},
                {"ink": [0, 255]},
                {"null": 2},
                "cats",
            )
        ),
    ],
)
def test_what_cannot_be_sampled_is_refused_as_it_is_opened(tmp_path, options, cause):
    diffusers_pipeline(**options).save_pretrained(tmp_path)
    with pytest.raises(LegibleError, match=cause):
        LegiblePipeline.from_pretrained(tmp_path)
