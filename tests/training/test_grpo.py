import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline import DigitPipeline, FinetuneConfig, SampleSettings, finetune
from pipeline.diffusion import classifiers
from pipeline.readers.classifier import Classifier
from pipeline.training.objectives import grpo
from pipeline.training.objectives.grpo import GRPO
from pipeline.training.policy_gradient import clipped_surrogate, group_advantages
from pipeline.training.rollouts import Exploration, roll_out
from tests.models import collected, first_loss, ink, task_for

CONFIG = FinetuneConfig(digits="35", groups=4, group_size=8)

pytestmark = pytest.mark.usefixtures("few_samples")


def test_the_ratio_is_one_and_the_kl_zero_before_an_update(pipe):
    metrics = first_loss(GRPO, task_for(pipe, CONFIG)).metrics
    assert metrics["ratio_change"] < 1e-3
    assert metrics["clip_fraction"] == 0
    assert metrics["kl"] < 1e-6


def test_a_ceiling_holds_the_kl_down(pipe, without_tesseract):
    config = FinetuneConfig(digits="5", ocr=0, bold=1, groups=2, group_size=4, iterations=12)
    free, held = (
        sum(step.metrics["kl"] for step in finetune(pipe.with_network(pipe.unet), config.replace(max_kl=ceiling)))
        for ceiling in (0, 1)
    )
    assert held < free / 2


def test_the_reward_classifier_may_first_be_used_in_inference_mode(pipe):
    classifiers._parsed.clear()
    with torch.inference_mode():
        pipe.classifiers.network("reward", Classifier)
    assert first_loss(GRPO, task_for(pipe, CONFIG)).value.isfinite()


@torch.no_grad()
def test_actions_were_drawn_from_the_gaussian_that_scores_them(pipe):
    task = task_for(pipe, CONFIG)
    rollouts, *_ = roll_out(task, torch.full((32,), 5), torch.Generator().manual_seed(0))
    transition = rollouts.transition(rollouts.denoised)
    z = (rollouts.next_x - transition.mean) / transition.std
    each_step = (0, 1, 3, 4, 5)
    assert z.mean(each_step).abs().max() < 0.02
    assert (z.std(each_step) - 1).abs().max() < 0.02
    assert (z * (rollouts.denoised - rollouts.previous)).mean(each_step).abs().max() < 0.01
    assert torch.equal(rollouts.x[0, 0, 0], rollouts.x[0, 1, 0]), "a group shares its first noise"
    assert not torch.equal(rollouts.x[0, 0, 0], rollouts.x[1, 0, 0])


@pytest.mark.parametrize(
    ("ratio", "advantage", "gradient"), [(1.3, 2, 0), (0.7, -2, 0), (1.1, 2, -2), (0.7, 2, -2), (1.3, -2, 2)]
)
def test_the_clip_zeroes_the_gradient_only_in_the_direction_already_taken(ratio, advantage, gradient):
    ratio = torch.tensor(ratio, requires_grad=True)
    clipped_surrogate(ratio, torch.tensor(advantage), clip=0.2).backward()
    assert ratio.grad == gradient


def test_equal_rewards_give_a_finite_zero_gradient(pipe):
    task = task_for(pipe, CONFIG.replace(recipe="no-safeguards"), lambda images, labels: labels * 0.1)
    first_loss(GRPO, task).value.backward()
    gradients = torch.cat([p.grad.flatten() for p in pipe.unet.parameters()])
    assert len(gradients) > 0
    assert not gradients.any()


@given(st.integers(2, 16), st.integers(0, 99), st.sampled_from([1e-6, 0.1, 100]))
def test_advantages_ignore_each_groups_level_and_the_rewards_scale(size, seed, scale):
    rewards = torch.rand(5 * size, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    advantages = group_advantages(rewards, size)
    shifted = scale * rewards + torch.arange(5).repeat_interleave(size)
    assert torch.allclose(group_advantages(shifted, size), advantages, atol=1e-4)
    assert advantages.view(5, size).mean(1).abs().max() < 1e-5
    assert advantages.std().item() == pytest.approx(1, abs=1e-4)


def test_with_its_advantages_zeroed_it_learns_nothing(monkeypatch, without_tesseract):
    def trained(reward):
        pipe = DigitPipeline.from_pretrained("base")
        list(finetune(pipe, FinetuneConfig(digits=5, iterations=4, groups=2), reward=reward))
        return pipe.sample(SampleSettings(digits=5, count=40))

    def less_ink(images, labels):
        return -ink(images, labels)

    assert trained(ink).float().mean() > 1.1 * trained(less_ink).float().mean()
    monkeypatch.setattr(grpo, "group_advantages", lambda rewards, *_: torch.zeros(len(rewards)))
    assert torch.equal(trained(ink), trained(less_ink)), "no trace of the reward reaches the weights"


def test_the_batchs_advantages_are_the_ones_trained_on(pipe):
    objective, batch = collected(GRPO, task_for(pipe, CONFIG.replace(updates=1, kl=0)))
    pipe.unet.from_dense.bias.data += 0.1
    (loss,) = objective.losses(batch, torch.Generator().manual_seed(0))
    each_step = clipped_surrogate(objective.ratios(), batch.advantages.view(4, 8, 1), CONFIG.clip)
    assert loss.metrics["clip_fraction"] > 0
    assert loss.value.item() == pytest.approx(
        (objective.rollouts.s.flatten(2) * each_step).sum(2).mean().item(), abs=1e-3
    )


def test_the_kl_holds_the_model_near_its_start(without_tesseract):
    def drift(kl):
        config = FinetuneConfig(digits=5, iterations=8, groups=2, kl=kl, min_guidance=2, max_guidance=2)
        return list(finetune(DigitPipeline.from_pretrained("base"), config, reward=ink))[-1].metrics["kl"]

    assert drift(0.3) < drift(0) / 3


def test_each_iteration_draws_its_own_sampler(pipe):
    task, generator = task_for(pipe, CONFIG.replace(steps=5, extra_steps=2)), torch.Generator().manual_seed(0)
    drawn = [Exploration.like_sampling(task, generator) for _ in range(40)]
    assert {how.steps for how in drawn} == {5, 6, 7}
    lowest, *_, highest = sorted(how.guidance for how in drawn)
    assert CONFIG.min_guidance <= lowest < 1.1 * CONFIG.min_guidance
    assert 0.9 * CONFIG.max_guidance < highest <= CONFIG.max_guidance


def test_digits_that_lag_get_more_groups(pipe):
    objective = GRPO(task_for(pipe, CONFIG))
    objective.task.safeguards.state["mastery"][5] = 0.9
    assert objective.labels(torch.Generator().manual_seed(0)).tolist() == [3] * 24 + [5] * 8


def test_a_large_batch_has_the_gradient_of_a_small_one(pipe, monkeypatch):
    def gradient():
        _, finals, _ = roll_out(task_for(pipe, CONFIG), torch.full((32,), 5), torch.Generator().manual_seed(0))
        return torch.autograd.grad(finals.mean(), pipe.unet.from_dense.bias)[0]

    monkeypatch.setattr("pipeline.diffusion.denoiser.has_fast_bf16", lambda device: False)
    whole = gradient()
    monkeypatch.setattr("pipeline.diffusion.unet.CACHED_PIXELS", 12 * 28 * 28)
    monkeypatch.setattr("pipeline.diffusion.unet.KEPT_PIXELS", 0)
    assert whole.any()
    torch.testing.assert_close(gradient(), whole, rtol=0.01, atol=1e-6)
