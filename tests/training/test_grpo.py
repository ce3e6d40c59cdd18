import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline import FinetuneConfig
from pipeline.data.spec import DIGITS
from pipeline.diffusion import classifiers
from pipeline.readers import strokes
from pipeline.readers.classifier import Classifier
from pipeline.training.critic import Critic
from pipeline.training.objectives.grpo import GRPO
from pipeline.training.policy_gradient import clipped_surrogate, group_advantages
from pipeline.training.rollouts import roll_out
from tests.models import first_loss, task_for

CONFIG = FinetuneConfig(digits="35", groups=4, group_size=8)


def test_the_ratio_is_one_and_the_kl_zero_before_an_update(pipe):
    metrics = first_loss(GRPO, task_for(pipe, CONFIG)).metrics
    assert metrics["ratio_change"] < 1e-3
    assert metrics["clip_fraction"] == 0
    assert metrics["kl"] < 1e-6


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


@given(st.integers(2, 16), st.integers(0, 99), st.floats(0.1, 100))
def test_advantages_ignore_each_groups_level_and_the_rewards_scale(size, seed, scale):
    rewards = torch.rand(5 * size, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    advantages = group_advantages(rewards, size)
    shifted = scale * rewards + torch.arange(5).repeat_interleave(size)
    assert torch.allclose(group_advantages(shifted, size), advantages, atol=1e-4)
    assert advantages.view(5, size).mean(1).abs().max() < 1e-5
    assert advantages.std().item() == pytest.approx(1, abs=1e-4)


def test_the_critic_learns_a_reward_and_its_gradient_raises_it(digits):
    labels, generator = torch.full((300,), 5), torch.Generator().manual_seed(0)
    critic, rewards = Critic(DIGITS, seed=0), 100 * strokes.ink(digits) - 7
    for _ in range(10):
        critic.learn(digits[::2], labels[::2], rewards[::2], generator)
    unseen = digits[1::2].float().requires_grad_()
    logits = critic(unseen, labels[1::2])
    assert torch.corrcoef(torch.stack([logits, rewards[1::2]]))[0, 1] > 0.8
    assert (torch.autograd.grad(logits.sum(), unseen)[0].sum((1, 2)) > 0).float().mean() > 0.9


def test_digits_that_lag_get_more_groups(pipe):
    objective, weights = GRPO(task_for(pipe, CONFIG)), torch.tensor([3.0, 1.0])
    assert objective.labels(torch.Generator().manual_seed(0), weights).tolist() == [3] * 24 + [5] * 8


def test_a_large_batch_has_the_gradient_of_a_small_one(pipe, monkeypatch):
    def gradient():
        _, finals, predictions = roll_out(
            task_for(pipe, CONFIG), torch.full((32,), 5), torch.Generator().manual_seed(0)
        )
        return torch.autograd.grad(finals.sum(), predictions[0])[0]

    whole = gradient()
    monkeypatch.setattr("pipeline.diffusion.unet.CACHED_PIXELS", 12 * 28 * 28)
    monkeypatch.setattr("pipeline.diffusion.unet.KEPT_PIXELS", 0)
    assert whole.any()
    torch.testing.assert_close(gradient(), whole, rtol=0.01, atol=0.01)
