import copy
from contextlib import closing
from itertools import islice

import pytest
import torch
from pipeline.training.published import original

from pipeline import DigitPipeline, FinetuneConfig, SampleSettings, finetune
from pipeline.diffusion.edm import Denoiser
from pipeline.readers import strokes
from pipeline.rewards.scoring import Samples, Scorer
from pipeline.settings.rewards import REWARDS
from pipeline.training.objective import Task
from pipeline.training.objectives.ddpo import DDPO
from pipeline.training.objectives.flow_grpo import FlowGRPO

PUBLISHED = ["original", "ddpo", "flow-grpo", "nft"]


@pytest.fixture(autouse=True)
def short_epochs(monkeypatch):
    monkeypatch.setattr(original, "UPDATES", 3)


def ink(images, labels):
    return strokes.ink(images)


@torch.no_grad()
def collected(kind, pipe, recipe, **settings):
    config = FinetuneConfig(recipe=recipe, digits=5, groups=1, group_size=8, **settings).with_own_reward()
    policy, reference = Denoiser(pipe.unet), Denoiser(copy.deepcopy(pipe.unet))
    objective = kind(Task(config, policy, reference, pipe.scheduler, Scorer(config, ink), pipe.device))
    return objective, objective.collect(torch.Generator().manual_seed(0))


@pytest.mark.parametrize("recipe", PUBLISHED)
def test_each_raises_the_users_reward(pipe, recipe):
    fresh = SampleSettings(digits=5, count=40)
    before = strokes.ink(pipe.sample(fresh)).mean()
    config = FinetuneConfig(recipe=recipe, digits=5, iterations=6, groups=1, group_size=24, steps=6, learning_rate=2e-4)
    list(finetune(pipe, config, reward=ink))
    assert strokes.ink(pipe.sample(fresh)).mean() > 1.02 * before


@pytest.mark.parametrize("recipe", ["original", "nft"])
def test_what_outlives_an_iteration_is_resumed(pipe, tmp_path, monkeypatch, recipe):
    monkeypatch.setattr(original, "BUFFER", 32)  # two epochs, so that the third replaces the first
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
    objective, batch = collected(kind, pipe, recipe, steps=10)
    metrics = next(objective.losses(batch, torch.Generator().manual_seed(0))).metrics
    assert metrics["ratio_change"] < 1e-4
    assert metrics["clip_fraction"] == 0


@pytest.mark.parametrize(("kind", "recipe", "trained"), [(DDPO, "ddpo", 9), (FlowGRPO, "flow-grpo", 3)])
def test_trained_steps_keep_the_next_noise_level(pipe, kind, recipe, trained):
    steps = collected(kind, pipe, recipe, steps=10)[0].steps
    assert len(steps) == 8 * trained
    assert not torch.equal(steps.x[0], steps.x[1]), "each has its own noise"
    torch.testing.assert_close(torch.hypot(steps.k, steps.s)[:-8], steps.sigma[8:])


def test_the_replay_buffer_drops_its_oldest_epoch(pipe, monkeypatch):
    monkeypatch.setattr(original, "BUFFER", 64)
    objective, _ = collected(original.Original, pipe, "original", steps=4)
    generator, first = torch.Generator().manual_seed(1), objective.state["0/x"]

    def replays_first():
        return torch.isin(objective.replay(generator)[0].x[:, 0, 0, 0], first[:, 0, 0, 0]).any()

    for kept in (True, False):
        with torch.no_grad():
            objective.collect(generator)
        assert replays_first() == kept


def test_the_tiered_reward():
    samples = Samples(torch.zeros(4, 28, 28), torch.zeros(4, dtype=torch.long))
    vars(samples)["probabilities"] = torch.tensor([[0.995, 0.005], [0.96, 0.04], [0.6, 0.4], [0.4, 0.6]])
    assert REWARDS["tiered"](samples).tolist() == pytest.approx([0.5, 0.4, 0.1, 0])
