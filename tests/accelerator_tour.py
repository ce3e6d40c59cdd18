"""Everything that can run on a device, run on the stand-in. test_accelerator.py starts this, and reads its notes."""

import json
import multiprocessing
import tempfile
import traceback
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch

from pipeline import DigitPipeline, FinetuneConfig, SampleSettings, cli, evaluate, finetune
from pipeline.cli import arguments
from pipeline.diffusion.core import OUTPUTS
from pipeline.diffusion.schedulers import SAMPLERS
from pipeline.evaluation.frames import sample_and_read
from pipeline.learning.learner import Learner
from pipeline.settings.options import METHODS
from pipeline.settings.recipes import RECIPES
from pipeline.system.locations import CHECKPOINTS
from pipeline.training.objectives import original
from tests import accelerator
from tests.accelerator import NAME
from tests.models import pets
from tests.pictures import TINY, photographs, printed, write_folders
from tests.support import FEW_SAMPLES, QUICK_FLAGS

FEW = SampleSettings(digits="35", count=2, steps=4)
SHORT = {"digits": "5", "iterations": 2, "groups": 2, "group_size": 2, "steps": 4}
ONE_FOR_EACH_OBJECTIVE = {recipe.objective: name for name, recipe in reversed(RECIPES.items())}.values()


def base(device="cpu"):
    return DigitPipeline.from_pretrained("base").to(device)


def inspect(device, method):
    from pipeline.ui import inspector, models  # here, so that listing the stops does not wait for Gradio

    model = models.Model.at("base", CHECKPOINTS / "base", device)
    settings = FEW.replace(method=method).fitted(model.pipe().info)
    assert "data:image/png" in inspector.render_sample(model, settings, sample_and_read(model.pipe(), settings), 0)


def train_in_a_fork():
    """What went wrong there, if anything."""
    context = multiprocessing.get_context("fork")
    said = context.SimpleQueue()
    fork = context.Process(target=lambda: said.put(fault_of(partial(trained, FinetuneConfig(**SHORT), NAME))))
    fork.start()
    fork.join()
    assert fork.exitcode == 0
    return said.get()


def fork_after_serving():
    """As on ZeroGPU, where the server samples on the CPU and its forks train."""
    for method in METHODS:
        inspect("cpu", method)
    evaluate(base(), FEW.replace(count=4))
    assert not accelerator.operators, "the server touched the device"
    assert (fault := train_in_a_fork()) is None, fault


def fork_after_a_backward_pass():
    """Shows that the stand-in has the fault which `fork_after_serving` looks for."""
    torch.ones((), requires_grad=True).exp().backward()
    assert "autograd's threading" in train_in_a_fork()


def refusals():
    x, here = torch.ones(3, device=NAME), torch.ones(3)
    mistakes = {
        "both": [lambda: x + here, lambda: torch.stack([x[0], here[0]]), lambda: here[x.long()]],
        "generator": [lambda: torch.randn(3, device=NAME, generator=torch.Generator())],
        "float64": [x.double, lambda: here.double().to(NAME)],
        "numpy": [x.numpy],
    }
    for cause, calls in mistakes.items():
        for call in calls:
            with pytest.raises((RuntimeError, TypeError), match=cause):
                call()


def sample(model=base, **settings):
    here, there = (model().to(device).sample(FEW.replace(**settings)).int() for device in ("cpu", NAME))
    assert (here - there).abs().max() <= 1


def call():
    noise = torch.randn(2, 1, 28, 28, generator=torch.Generator().manual_seed(0))
    for output in OUTPUTS:
        there = base(NAME)(torch.tensor([3, 5], device=NAME), 2, 3, output_type=output, latents=noise).images
        here = base()([3, 5], 2, 3, output_type=output, latents=noise).images
        assert np.allclose(there.cpu() if torch.is_tensor(there) else there, here, atol=1e-3)


def weights(pipe):
    return torch.nn.utils.parameters_to_vector(pipe.unet.parameters()).cpu()


def trained(config, device, iterations=None, model=base, **options):
    pipe = model()
    loop = finetune(pipe, config, device=device, **options)
    rewards = [progress.metrics["reward"] for progress in islice(loop, iterations)]
    loop.close()
    assert pipe.device.type == device
    return weights(pipe), rewards


def train_and_resume(model=base, **settings):
    """Broken off on the device and resumed there, it ends where an unbroken run on the CPU does."""
    config, out = FinetuneConfig(**SHORT | settings), tempfile.mkdtemp(dir=".")
    trained(config, NAME, 1, model, out=out)
    there, rewards = trained(config, NAME, None, model, out=out, resume=True)
    here, expected = trained(config, "cpu", None, model)
    assert rewards == pytest.approx(expected[1:], abs=0.01)
    assert (there - here).norm() <= 0.05 * (here - weights(model())).norm()


def evaluation():
    here, there = (asdict(evaluate(base(device), FEW.replace(count=4))) for device in ("cpu", NAME))
    assert there["distance"] == pytest.approx(here["distance"], rel=0.01)


def command(line, made):
    cli.main([*line.split(), "--device", NAME])
    assert Path(made).exists()


def pretraining(out, pictures):
    """So few images are augmented: writing is bent, and photographs are mirrored."""
    write_folders(f"{out}-data", pictures())
    update = Learner.update

    def break_off(learner, *given):
        if learner.updates == 2:
            raise KeyboardInterrupt
        update(learner, *given)

    with patch.object(Learner, "update", break_off), pytest.raises(SystemExit, match="130"):
        command(f"pretrain --data {out}-data --size 11 --out {out} {TINY} --save-every 2 --augment true", out)
    command(f"pretrain --resume {out}", f"{out}/classifiers/judge")


def letters():
    return {letter: [printed(letter, 16, 16, size) for size in range(9, 15)] for letter in "AB"}


def colour():
    return DigitPipeline.from_pretrained("colour")


STOPS = {
    "fork after serving": fork_after_serving,  # first, as no backward pass may come before it
    "fork after a backward pass": fork_after_a_backward_pass,
    "refusals": refusals,
    **{f"sampler {sampler}": partial(sample, sampler=sampler) for sampler in SAMPLERS},
    **{f"method {method}": partial(sample, method=method) for method in METHODS},
    "call": call,
    "inspector": partial(inspect, NAME, "classifier"),
    "evaluation": evaluation,
    **{f"recipe {recipe}": partial(train_and_resume, recipe=recipe) for recipe in ONE_FOR_EACH_OBJECTIVE},
    "sample command": partial(command, "sample --count 1 --steps 3 --out sheet.png", "sheet.png"),
    "finetune command": partial(command, f"finetune {QUICK_FLAGS} --iterations 1 --out run", "run"),
    "pretraining on letters": partial(pretraining, "letters", letters),
    "pretraining in colour": partial(pretraining, "colour", photographs),  # the next two use its model
    "colour sampling": partial(sample, colour, classes=None, method="classifier"),
    "colour training": partial(train_and_resume, colour, digits=None),
    "foreign sampling": partial(sample, pets, classes=None),
    "foreign sampling with dpm++": partial(sample, partial(pets, "v_prediction"), classes=None, sampler="dpm++"),
    "foreign training": partial(train_and_resume, partial(pets, "v_prediction"), digits=None, jpeg=1),
}


def fault_of(stop):
    try:
        stop()
    except BaseException:
        return traceback.format_exc()
    return None


if __name__ == "__main__":
    accelerator.install()
    original.UPDATES, original.MINIBATCH = 2, 8  # for speed
    patch("pipeline.diffusion.denoiser.has_fast_bf16", lambda device: False).start()  # or the two would round apart
    for constant, count in FEW_SAMPLES.items():
        patch(constant, count).start()
    arguments.DEVICES += (NAME,)
    notes = {}
    for name, stop in STOPS.items():
        accelerator.operators.clear()
        notes[name] = {"fault": fault_of(stop), "operators": sorted(op.name() for op in accelerator.operators)}
    Path("notes.json").write_text(json.dumps(notes))
