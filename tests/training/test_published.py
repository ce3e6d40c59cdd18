import math
from contextlib import closing
from itertools import islice
from pkgutil import resolve_name

import pytest
import torch
from diffusers import DDIMScheduler, FlowMatchEulerDiscreteScheduler

from pipeline import DigitPipeline, FinetuneConfig, SampleSettings, finetune
from pipeline.diffusion.schedulers import Transition
from pipeline.readers import strokes
from pipeline.settings.recipes import RECIPES
from pipeline.training.objectives import original
from pipeline.training.objectives.common import batch_advantages
from pipeline.training.objectives.ddpo import DDPO
from pipeline.training.objectives.flow_grpo import FlowGRPO
from pipeline.training.objectives.nft import NFT
from pipeline.training.objectives.ram import RAM
from pipeline.training.objectives.regression import Noised
from tests.models import collected, ink, task_for

PUBLISHED = [name for name, recipe in RECIPES.items() if recipe.published]

pytestmark = pytest.mark.usefixtures("few_samples", "without_tesseract")


@pytest.fixture(autouse=True)
def short_epochs(monkeypatch):
    monkeypatch.setattr(original, "UPDATES", 3)


def small_task(pipe, recipe, steps, reward=ink, **settings):
    config = FinetuneConfig(recipe=recipe, digits=5, groups=1, group_size=8, steps=steps, **settings)
    return task_for(pipe, config, reward)


def seeded():
    return torch.Generator().manual_seed(0)


@pytest.mark.parametrize("recipe", PUBLISHED)
def test_each_raises_the_users_reward_though_it_is_tiny(pipe, recipe):
    fresh = SampleSettings(digits=5, count=40)
    before = strokes.ink(pipe.sample(fresh)).mean()
    config = FinetuneConfig(recipe=recipe, digits=5, iterations=6, groups=1, group_size=24, steps=6, learning_rate=2e-4)
    list(finetune(pipe, config, reward=lambda images, labels: 1e-6 * ink(images, labels)))
    assert strokes.ink(pipe.sample(fresh)).mean() > 1.02 * before


@pytest.mark.parametrize("recipe", ["original", "ram"])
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
    metrics = next(objective.losses(batch, seeded())).metrics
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


def test_advantages_are_centred_in_each_group_and_scaled_by_the_whole_batch():
    rewards = torch.tensor([0.0, 2, 6, 8])  # their std is √10
    for same in (rewards, 1e-9 * rewards, 1e9 * rewards, rewards - 1000):
        torch.testing.assert_close(batch_advantages(same, 2), torch.tensor([-1, 1, -1, 1]) / math.sqrt(10))
    assert not batch_advantages(torch.full((21,), 0.1, dtype=torch.float64), 7).any()


def test_ddpo_scales_each_group_by_itself(pipe):
    rewards = torch.tensor([0.0, 2] * 4 + [0, 2e-6] * 4 + [3] * 8)
    advantages = DDPO(small_task(pipe, "ddpo", 4)).advantages(rewards)
    torch.testing.assert_close(advantages, torch.tensor([-1.0, 1] * 8 + [0] * 8))


def test_a_ddpo_step_is_diffusers_ddim_with_eta_one(pipe):
    ddim = DDIMScheduler(clip_sample=False)
    ddim.set_timesteps(10)
    signal, next_signal = ddim.alphas_cumprod[[500, 400]]
    sigma, next_sigma = ((1 / alpha - 1).sqrt() for alpha in (signal, next_signal))
    x, eps, z = torch.randn(3, 2, 1, 4, 4, generator=seeded())
    theirs = ddim.step(eps, 500, signal.sqrt() * x, eta=1, variance_noise=z).prev_sample
    k, s = DDPO(small_task(pipe, "ddpo", 4)).coefficients(0, sigma, next_sigma)
    ours = Transition.of(x, x - sigma * eps, sigma, k, s)
    torch.testing.assert_close(next_signal.sqrt() * (ours.mean + ours.std * z), theirs)


def test_flow_grpo_has_a_flow_models_log_probability(pipe):
    """Worked out in that model's terms: a state (1 − t)·x₀ + t·ε, with x₀ of unit variance."""
    objective, _ = collected(FlowGRPO, small_task(pipe, "flow-grpo", 10))
    steps, sigma_data = objective.episodes, pipe.denoiser.sigma_data
    sigma, next_sigma = steps.sigma[:, :-1], steps.sigma[:, 1:]
    t, next_t = (level / (level + sigma_data) for level in (sigma, next_sigma))
    state, next_state = (1 - t) * steps.x[:, :-1] / sigma_data, (1 - next_t) * steps.next_x[:, :-1] / sigma_data
    x0 = steps.denoised[:, :-1] / sigma_data
    mean = (1 - next_t) * x0 + next_t * math.cos(0.8 * math.pi / 2) * (state - (1 - t) * x0) / t
    ours = objective.log_prob(steps, steps.transition(steps.denoised))[:, :-1]
    torch.testing.assert_close(ours, -((next_state - mean) ** 2), rtol=1e-4, atol=1e-5)


def predictions(advantages, moved=0.1):
    """Of images at three noise levels, by models that differ a little."""
    x0, eps, *errors = torch.randn(5, 3, 1, 4, 4, generator=seeded(), dtype=torch.float64)
    sigma, old = torch.tensor([0.2, 1.5, 9.0]).double().view(-1, 1, 1, 1), x0 + 0.3 * errors[0]
    new, reference = (old + moved * errors[1]).requires_grad_(), old + 0.1 * errors[2]
    return Noised(x0, x0 + sigma * eps, sigma, torch.tensor(advantages).double(), new, old, reference)


def flow_velocities(at, sigma_data):
    """v, v_old, v_ref and ε − x₀, by a flow model's own rule that its clean image is its state less t·v."""
    t = at.sigma / (at.sigma + sigma_data)
    state = (1 - t) * at.x / sigma_data
    return [(state - denoised / sigma_data) / t for denoised in (at.new, at.old, at.reference, at.x0)]


def gradient(loss, at):
    return torch.autograd.grad(loss, at.new)[0]


def test_ram_follows_the_papers_regression(pipe):
    objective, at = RAM(small_task(pipe, "ram", 4)), predictions([1.5, -0.5, 0])
    v, old, reference, sample = flow_velocities(at, pipe.denoiser.sigma_data)
    target = reference + 100 * at.advantages.view(-1, 1, 1, 1) * (sample - old)
    torch.testing.assert_close(100 * gradient(objective.loss(at).value, at), gradient((v - target).square().mean(), at))


def test_ram_draws_its_noise_levels_as_a_shifted_flow_scheduler_does(pipe):
    objective, _ = collected(RAM, small_task(pipe, "ram", 4))
    sigmas = objective.noise_levels(4000, seeded())
    assert sigmas.shape == (4000, 8)
    assert (sigmas.min(), sigmas.max()) == (objective.sigmas[-1], objective.sigmas[0])
    times = sigmas / (sigmas + pipe.denoiser.sigma_data)
    grid = FlowMatchEulerDiscreteScheduler(shift=3).sigmas.flip(0)
    for i in (200, 500, 800):  # with chances that grow linearly along that grid
        assert (times < grid[i]).float().mean() == pytest.approx((i / 1000) ** 2, abs=0.01)


def test_nft_starts_as_denoising_weighted_by_the_clipped_advantage(pipe):
    at = predictions([2, -9, 0], moved=0)
    errors = (at.new - at.x0) / pipe.denoiser.sigma_data
    each = errors.square().mean((1, 2, 3)) / errors.detach().abs().mean((1, 2, 3))
    ours = NFT(small_task(pipe, "nft", 4, kl=0)).loss(at).value
    torch.testing.assert_close(gradient(ours, at), gradient((torch.tensor([2, -5, 0]) * each).mean(), at))


def test_nft_leads_the_policy_ten_times_as_far_as_a_wholly_good_sample(pipe):
    objective, at = NFT(small_task(pipe, "nft", 4, kl=0)), predictions([5, 5, -5])
    at.new.data = at.old + 10 * at.advantages.sign().view(-1, 1, 1, 1) * (at.x0 - at.old)
    assert objective.loss(at).value < 1e-12


def test_nft_penalises_drift_in_velocity(pipe):
    at = predictions([1, -1, 0])
    free, held = (NFT(small_task(pipe, "nft", 4, kl=kl)).loss(at).value for kl in (0, 0.5))
    v, _, reference, _ = flow_velocities(at, pipe.denoiser.sigma_data)
    torch.testing.assert_close(held - free, 0.5 * (v - reference).square().mean())


def test_nft_trains_each_sample_once_at_all_noise_levels_but_one(pipe, monkeypatch):
    objective, batch = collected(NFT, small_task(pipe, "nft", 5))
    monkeypatch.setattr(objective, "loss", lambda at: at)
    first, second = objective.losses(batch, seeded())
    x0, sigma = torch.cat([first.x0, second.x0]), torch.cat([first.sigma, second.sigma]).flatten()
    levels = [sigma[(x0 == final).flatten(1).all(1)].sort().values.tolist() for final in objective.finals]
    assert all(len(own) == len(set(own)) == 4 for own in levels)
    assert set().union(*levels) == set(objective.sigmas.tolist())


@pytest.mark.parametrize(
    ("recipe", "done", "lag"),
    [("nft", 37, 0), ("nft", 50, 0.1875), ("nft", 500, 0.999), ("ram", 20, 0.2), ("ram", 500, 0.9)],
)
@torch.no_grad()
def test_the_old_policy_lags_by_its_schedule(pipe, recipe, done, lag):
    objective = resolve_name(RECIPES[recipe].objective)(small_task(pipe, recipe, 4))
    objective.follow_policy()
    weight, old = next(pipe.unet.parameters()), next(objective.old.network.parameters())
    weight += 1
    objective.state["iterations"] = torch.tensor(done)
    objective.follow_policy()
    torch.testing.assert_close(weight - old, torch.full_like(weight, lag))


@pytest.mark.parametrize(
    ("recipe", "shares"),
    [("original", [1, 1]), ("ddpo", [1, 1]), *((name, [9 / 11, 0.1]) for name in ("flow-grpo", "nft", "ram"))],
)
def test_the_result_is_averaged_only_where_the_source_averages(pipe, recipe, shares):
    objective = resolve_name(RECIPES[recipe].objective)(small_task(pipe, recipe, 4))
    assert [objective.average_share(updates) for updates in (1, 1000)] == pytest.approx(shares)
