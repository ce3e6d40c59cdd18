import pytest
import torch

from pipeline import FinetuneConfig, finetune
from pipeline.data.spec import ImageSpec
from pipeline.learning.ranks import Ranks
from pipeline.readers import strokes
from pipeline.readers.samples import Samples
from pipeline.training.loop import Trainer
from pipeline.training.objectives.critic import Critic
from pipeline.training.reward_model import RewardModel
from pipeline.training.rollouts import FAR_SHARE, Exploration, roll_out
from pipeline.training.safeguards.scale import RewardScale
from pipeline.training.views import view
from tests.models import ink, task_for


def test_the_stand_in_learns_a_reward_and_its_gradient_raises_it(pipe, digits):
    labels, generator = torch.full((300,), 5), torch.Generator().manual_seed(0)
    model, rewards, scale = RewardModel(pipe.images, seed=0), 100 * strokes.ink(digits) - 7, RewardScale(0)
    scale.observe(rewards)
    for _ in range(10):
        model.learn(Samples(digits[::2], labels[::2], pipe.images, pipe.classifiers), rewards[::2], scale, generator)
    unseen = digits[1::2].float().requires_grad_()
    logits = model(unseen, labels[1::2])
    assert torch.corrcoef(torch.stack([logits, rewards[1::2]]))[0, 1] > 0.8
    assert (torch.autograd.grad(logits.sum(), unseen)[0].sum((1, 2)) > 0).float().mean() > 0.9


def test_the_stand_in_sees_where_an_outline_runs_on_a_plain_background():
    clothes, images = ImageSpec(28, 28, 1, ("Coat",), 1, ink=(0, 255)), torch.zeros(2, 28, 28)
    images[0, :, 7:9] = images[1, :, 11:13] = 255  # in the same quarter of the width
    first, second = view(images, clothes)
    assert torch.dist(first, second) > 1


def test_its_kl_has_the_gradient_that_it_would_at_fixed_images(pipe, monkeypatch):
    task = task_for(pipe, FinetuneConfig(recipe="critic", classes="5", groups=2, kl=1, safeguards=False), ink)
    bias, critic = pipe.unet.from_dense.bias, Critic(task)
    critic.rough = task  # in full precision
    bias.data += 0.3 * torch.randn(bias.shape, generator=torch.Generator().manual_seed(0))
    monkeypatch.setattr(critic, "slopes", lambda pixels, *_: torch.zeros_like(pixels))
    labels = torch.full((4,), 5)
    drawn = critic.draw(labels, torch.Generator().manual_seed(0))
    before = critic.loss(*drawn, labels).value
    (gradient,) = torch.autograd.grad(before, bias)
    bias.data += 0.01 * gradient / gradient.norm()
    assert (critic.loss(*drawn, labels).value - before).item() / 0.01 == pytest.approx(gradient.norm().item(), rel=0.05)


def test_it_claims_no_advantages_and_counts_only_the_images_that_were_scored(pipe):
    scored = []
    config = FinetuneConfig(recipe="critic", digits=5, iterations=2, groups=2, unscored=2)
    *_, last = finetune(pipe, config, reward=lambda images, labels: scored.append(len(images)) or ink(images, labels))
    assert last.images == sum(scored) == 2 * config.rollouts
    assert len(last.batch.advantages) == 0


def test_far_guidance_takes_its_share_of_batches_and_has_the_samplers_true_gradient(pipe):
    config = FinetuneConfig(recipe="critic", classes="5", groups=1, steps=4, far_guidance=10, safeguards=False)
    task, generator = Trainer(pipe, config, ink, None, Ranks("cpu")).task, torch.Generator().manual_seed(0)
    drawn = [Exploration.like_sampling(task, generator) for _ in range(200)]
    far = [how for how in drawn if how.far]
    assert far == [how for how in drawn if config.max_guidance < how.guidance <= 10]
    assert len(far) / 200 == pytest.approx(FAR_SHARE, abs=0.08)

    def brightness():
        return roll_out(task, torch.tensor([5, 5]), torch.Generator().manual_seed(1), far[0])[1].mean()

    bias = task.policy.network.from_dense.bias
    (gradient,) = torch.autograd.grad(brightness(), bias)
    with torch.no_grad():
        before = brightness()
        bias += 0.01 * gradient / gradient.norm()
        assert (brightness() - before) / 0.01 == pytest.approx(gradient.norm().item(), rel=0.25)
