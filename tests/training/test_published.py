from contextlib import closing
from itertools import islice

import pytest
import torch

from pipeline import DigitPipeline, FinetuneConfig, SampleSettings, finetune
from pipeline.readers import strokes
from pipeline.training.objectives import original
from pipeline.training.objectives.ddpo import DDPO
from pipeline.training.objectives.flow_grpo import FlowGRPO
from tests.models import collected, ink, task_for

PUBLISHED = ["original", "ddpo", "flow-grpo", "nft"]


@pytest.fixture(autouse=True)
def short_epochs(monkeypatch):
    monkeypatch.setattr(original, "UPDATES", 3)


def small_task(pipe, recipe, steps):
    return task_for(pipe, FinetuneConfig(recipe=recipe, digits=5, groups=1, group_size=8, steps=steps), ink)


@pytest.mark.parametrize("recipe", PUBLISHED)
def test_each_raises_the_users_reward(pipe, recipe):
    fresh = SampleSettings(digits=5, count=40)
    before = strokes.ink(pipe.sample(fresh)).mean()
    config = FinetuneConfig(recipe=recipe, digits=5, iterations=6, groups=1, group_size=24, steps=6, learning_rate=2e-4)
    list(finetune(pipe, config, reward=ink))
    assert strokes.ink(pipe.sample(fresh)).mean() > 1.02 * before


@pytest.mark.parametrize("recipe", ["original", "nft"])
def test_what_outlives_an_iteration_is_resumed(pipe, tmp_path, monkeypatch, recipe):
    monkeypatch.setattr(original, "BUFFER_VALUES", 32 * 28 * 28)  # two epochs, so that the third replaces the first
    monkeypatch.setattr(original, "MINIBATCH", 8)
    config = FinetuneConfig(recipe=recipe, digits=5, iterations=4, groups=1, group_size=4, steps=4)
    list(finetune(pipe, config, reward=ink))
    resumed = DigitPipeline.from_pretrained("base")
    with closing(finetune(DigitPipeline.from_pretrained("base"), config, reward=ink, out=tmp_path / "r")) as loop:
        list(islice(loop, 2))
    list(finetune(resumed, config, reward=ink, out=tmp_path / "r", resume=True))
    torch.testing.assert_close(resumed.unet.state_dict(), pipe.unet.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(("kind", "recipe"), [(DDPO, "ddpo"), (FlowGRPO, "flow-grpo"), (original.Original, "original")])
def test_the_ratio_starts_at_one(pipe, kind, recipe):
    objective, batch = collected(kind, small_task(pipe, recipe, 10))
    metrics = next(objective.losses(batch, torch.Generator().manual_seed(0))).metrics
    assert metrics["ratio_change"] < 1e-4
    assert metrics["clip_fraction"] == 0


@pytest.mark.parametrize(("kind", "recipe", "trained"), [(DDPO, "ddpo", 9), (FlowGRPO, "flow-grpo", 3)])
def test_trained_steps_keep_the_next_noise_level(pipe, kind, recipe, trained):
    steps = collected(kind, small_task(pipe, recipe, 10))[0].episodes
    assert steps.labels.shape == (8, trained)
    assert not torch.equal(steps.x[0, 0], steps.x[1, 0]), "each has its own noise"
    torch.testing.assert_close(torch.hypot(steps.k, steps.s)[:, :-1], steps.sigma[:, 1:])


def test_the_replay_buffer_drops_its_oldest_epoch(pipe, monkeypatch):
    monkeypatch.setattr(original, "BUFFER_VALUES", 64 * 28 * 28)
    objective, _ = collected(original.Original, small_task(pipe, "original", 4))
    generator, first = torch.Generator().manual_seed(1), objective.state["0/x"]

    def replays_first():
        return torch.isin(objective.replay(generator)[0].x[:, 0, 0, 0], first[:, 0, 0, 0]).any()

    for kept in (True, False):
        with torch.no_grad():
            objective.collect(generator)
        assert replays_first() == kept
