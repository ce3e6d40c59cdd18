"""The library inside someone else's program, which has its own ideas about torch."""

import os
import random
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from accelerate.state import PartialState

from pipeline import DigitPipeline, FinetuneConfig, LegibleError, SampleSettings, evaluate, finetune
from pipeline.diffusion import classifiers
from pipeline.system.torch_state import full_precision
from tests.support import QUICK, with_few_samples

CONFIG = FinetuneConfig(**QUICK, iterations=2)
LEVELS = [torch.backends, torch.backends.cudnn, torch.backends.cudnn.conv, torch.backends.cuda.matmul]
LEVELS += [torch.backends.mkldnn.matmul, torch.backends.mkldnn.conv]

pytestmark = pytest.mark.usefixtures("few_samples")


def process_state():
    return {
        "precision": [level.fp32_precision for level in LEVELS],
        "cudnn": (torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark, torch.backends.cudnn.enabled),
        "modes": (torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.is_autocast_enabled("cpu")),
        "defaults": (torch.get_default_dtype(), torch.get_default_device(), torch.get_num_threads()),
        "random": (torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()),
        "environment": dict(os.environ),
        "accelerate": dict(PartialState._shared_state),
    }


@contextmanager
def changed(put, value, usual):
    put(value)
    try:
        yield
    finally:
        put(usual)


@contextmanager
def matmul_precision(name):
    with changed(torch.set_float32_matmul_precision, name, "highest"):
        yield
    torch.backends.cuda.matmul.fp32_precision = torch.backends.mkldnn.matmul.fp32_precision = "none"


HABITS = {
    "inference mode": torch.inference_mode,
    "no gradients": torch.no_grad,
    "autocast": lambda: torch.autocast("cpu", torch.bfloat16),
    "float64": lambda: changed(torch.set_default_dtype, torch.float64, torch.float32),
    "another default device": lambda: torch.device("meta"),
    "bf16 products": lambda: matmul_precision("medium"),
    "deterministic": lambda: changed(lambda v: setattr(torch.backends.cudnn, "deterministic", v), True, False),
    "precision by operation": lambda: changed(lambda v: setattr(LEVELS[2], "fp32_precision", v), "ieee", "tf32"),
}


def use_everything(out):
    classifiers._parsed.clear()
    pipe, before = DigitPipeline.from_pretrained("base"), process_state()
    for _ in finetune(pipe, CONFIG, out=out):
        assert process_state() == before
    report = evaluate(pipe, SampleSettings(digits=5, count=4, method="classifier"))
    assert pipe([5], generator=torch.Generator()).images[0].size == (28, 28)
    return pipe.unet.state_dict(), report


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    with with_few_samples():
        return use_everything(tmp_path_factory.mktemp("usual"))


@pytest.mark.parametrize("habit", HABITS)
def test_results_do_not_depend_on_the_callers_settings_and_leave_them_alone(habit, usual, tmp_path):
    PartialState._reset_state()
    with HABITS[habit]():
        before = process_state()
        weights, report = use_everything(tmp_path / "run")
        assert process_state() == before
    torch.testing.assert_close(weights, usual[0], rtol=0, atol=0)
    assert report == usual[1]


def test_tf32_is_off_for_dense_layers_and_convolutions_on_cuda():
    with matmul_precision("high"):
        before = process_state()
        with full_precision(torch.device("cuda")):
            assert {level.fp32_precision for level in LEVELS} == {"ieee"}
        assert process_state() == before
        assert torch.get_float32_matmul_precision() == "high"


def test_a_compiled_network_is_saved_and_trained_as_the_plain_one(pipe, usual, tmp_path):
    pipe.unet = torch.compile(pipe.unet, backend="eager")
    pipe.save_pretrained(tmp_path / "saved")
    assert "OptimizedModule" not in (tmp_path / "saved/model_index.json").read_text()
    DigitPipeline.from_pretrained(tmp_path / "saved")
    list(finetune(pipe, CONFIG, out=tmp_path / "run"))
    torch.testing.assert_close(DigitPipeline.from_pretrained(tmp_path / "run").unet.state_dict(), usual[0])


@pytest.mark.parametrize("device_map", ["cpu", "auto", "balanced", {"": "cpu"}])
def test_diffusers_loading_options_work(device_map):
    pipe = DigitPipeline.from_pretrained("base", device_map=device_map, torch_dtype=torch.bfloat16)
    assert pipe.unet.dtype == torch.bfloat16
    assert np.asarray(pipe([1]).images[0]).max() > 200


@pytest.mark.parametrize(("options", "cause"), [({"device_map": "abacus"}, "no abacus"), ({"colour": 1}, "colour")])
def test_a_bad_option_is_not_blamed_on_the_checkpoint(options, cause):
    with pytest.raises(LegibleError, match=cause):
        DigitPipeline.from_pretrained("base", **options)
