import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline import FinetuneConfig, Loss, SampleSettings, finetune
from pipeline.settings.recipes import RECIPES
from pipeline.training.objectives.grpo import GRPO
from pipeline.training.rollouts import roll_out
from pipeline.training.safeguards.scale import RewardScale
from tests.models import ink, task_for
from tests.support import QUICK

CONFIG = FinetuneConfig(digits="35", groups=4, group_size=8)
FIVES = slice(150, 180)

pytestmark = pytest.mark.usefixtures("few_samples")


def five(count):
    return torch.full((count,), 5)


def scaled(rewards, outliers=CONFIG.outliers):
    scale = RewardScale(outliers)
    for batch in rewards.split(64):
        scale.observe(batch)
    return scale(rewards)


@given(st.integers(0, 99), st.sampled_from([1e-6, 1.0, 1e6]), st.floats(-100, 100))
def test_a_rewards_units_and_offset_make_no_difference(seed, unit, offset):
    rewards = torch.randn(256, generator=torch.Generator().manual_seed(seed))
    torch.testing.assert_close(scaled(unit * (rewards + offset)), scaled(rewards), rtol=0, atol=1e-4)


@given(st.integers(0, 99), st.sampled_from([-1e9, -10.0, 1e9]))
def test_wild_outliers_leave_the_other_rewards_their_scale(seed, wild):
    rewards = torch.randn(1000, generator=torch.Generator().manual_seed(seed))
    result = scaled(rewards.index_fill(0, torch.arange(0, 1000, 100), wild))
    assert result.std().item() == pytest.approx(scaled(rewards).std().item(), rel=0.15)
    assert result.abs().max() <= 1.5


@pytest.mark.parametrize("late", [0.0, 1.0])
def test_rare_successes_and_rare_failures_are_not_outliers(late):
    start = (torch.arange(512) % 2) * late
    rewards = torch.cat([start, torch.full((1000,), late), torch.tensor([1 - late])])
    assert torch.equal(scaled(rewards), rewards)


def test_a_reward_that_never_varies_is_zero():
    assert not scaled(torch.full((100,), 0.1)).any()


def test_the_floor_pays_a_good_sample_for_standing_apart_only_when_variety_is_low(pipe, digits):
    def bonus(images, goodness=1.0):
        floor = task_for(pipe, CONFIG).safeguards.bonuses["variety"]
        return floor(images, five(len(images)), torch.full((len(images),), goodness))

    collapsed = torch.cat([digits[FIVES][:1].expand(47, 28, 28), digits[FIVES][1:2]])
    assert bonus(collapsed)[-1] > 0.5 > bonus(collapsed)[:-1].max()
    assert not bonus(collapsed, goodness=0).any()
    assert not bonus(digits[FIVES]).any()


def test_coverage_prefers_a_new_shape_to_a_repeat_and_to_a_scribble(pipe, digits):
    fives, coverage = digits[FIVES], task_for(pipe, CONFIG.replace(coverage=1)).safeguards.coverage
    scribbled = torch.maximum(fives[0], fives[1].T)
    recent, examples = coverage.points(fives[:1].expand(5, 28, 28)), coverage.points(fives)
    points = coverage.points(torch.stack([fives[0], scribbled, *fives[2:]]))
    repeat, scribble, *others = coverage.energy_gain(points, recent, examples, torch.ones(30))
    assert repeat < min(others)
    assert scribble < torch.stack(others).median()


def test_leaving_the_class_or_adding_a_speck_costs_under_any_reward(pipe, digits):
    good, other = digits[FIVES][0], digits[0]
    speckled = good.clone()
    speckled[:2, :2] = 255
    images, rewards = torch.stack([good, other, speckled, good]), torch.tensor([7.0, 7, 7, 0])
    guarded, unguarded = (
        task_for(pipe, CONFIG.replace(safeguards=on), lambda *_: rewards).score(images, five(4)) for on in (True, False)
    )
    assert (guarded.total[0] - guarded.total[1:3]).min() > 0.3
    assert torch.equal(guarded.raw, rewards)
    assert torch.equal(unguarded.total, rewards)


def anchors_loss(task, digits):
    samples, generator = task.scorer(digits[FIVES], five(30)).samples, torch.Generator().manual_seed(0)
    return sum(task.safeguards.anchors.loss(samples, generator) for _ in range(8))


@pytest.mark.parametrize(("label", "held"), [(10, True), (7, True), (3, False)])
def test_anchors_hold_the_null_label_and_untaught_digits(pipe, digits, label, held):
    task = task_for(pipe, CONFIG.replace(follow=0))
    pipe.unet.embed_label.weight.data[label] += 1
    assert (anchors_loss(task, digits) > 1e-3) == held


def test_the_null_label_follows_the_class(pipe, digits):
    task = task_for(pipe, CONFIG.replace(anchor=0, follow=1))
    pipe.unet.embed_label.weight.data[5] += 0.3
    before = anchors_loss(task, digits)
    before.backward()
    gradient = pipe.unet.embed_label.weight.grad
    assert not gradient[5].any(), "the class is not pulled back"
    pipe.unet.embed_label.weight.data[10] += 0.3
    assert anchors_loss(task, digits) < before / 2


@pytest.mark.parametrize("recipe", RECIPES)
def test_any_recipe_runs_with_the_safeguards_or_without(recipe):
    on, off = (FinetuneConfig(recipe=recipe, safeguards=switch) for switch in ("True", "False"))
    assert min(on.anchor, on.on_class, on.min_variety) > 0
    assert not off.guarded


def test_the_margin_tells_a_doubtful_image_from_a_clear_one_unless_tesseract_rewards(pipe):
    threes, eights = pipe.sample(SampleSettings(classes="3,8", count=16)).float().chunk(2)
    labels = torch.full((16,), 3)

    def penalty_for_a_trace_of_eight(**settings):
        on_class = task_for(pipe, FinetuneConfig(**QUICK | settings)).safeguards.bonuses["on_class"]
        return (on_class(threes, labels, None) - on_class(threes.lerp(eights, 0.3), labels, None)).median()

    assert penalty_for_a_trace_of_eight(ocr=0, jpeg=1) > 0.01 > penalty_for_a_trace_of_eight()


@pytest.mark.parametrize("recipe", ["grpo", "critic"])
def test_only_a_reward_with_no_top_brings_a_ceiling_on_the_kl(pipe, recipe):
    def ceiling(**settings):
        return FinetuneConfig(recipe=recipe, **settings).fitted(pipe.info, own_reward=True).max_kl

    assert ceiling() == ceiling(ocr=1) == FinetuneConfig(recipe=recipe, jpeg=1).fitted(pipe.info).max_kl > 0
    assert ceiling(max_kl=0) == ceiling(safeguards=False) == FinetuneConfig(recipe=recipe).fitted(pipe.info).max_kl == 0


@pytest.mark.parametrize(("kl", "kept"), [(0, 1), (40, 1), (40 * 2**10, 0.5)])
def test_above_the_ceiling_the_weights_go_straight_back_towards_their_start(pipe, kl, kept):
    task = task_for(pipe, CONFIG.replace(max_kl=40))
    moved, start = task.policy.network.to_dense.bias, task.reference.network.to_dense.bias
    moved.detach().add_(1)
    task.safeguards.ceiling.pull_back(torch.tensor(float(kl)))
    assert torch.allclose(moved, start + kept)


@pytest.mark.parametrize("beta", [0, 1e-4])
def test_the_ceiling_holds_back_a_reward_that_pays_for_any_drift(pipe, beta):
    def last_kl(max_kl):
        config = FinetuneConfig(recipe="critic", classes="4", groups=4, steps=4, max_guidance=1, iterations=10)
        *_, last = finetune(pipe.with_network(pipe.unet), config.replace(max_kl=max_kl, kl=beta), reward=ink)
        return last.metrics["kl"]

    assert last_kl(1) < last_kl(1e5) / 3


def test_with_a_kl_the_critic_learns_only_in_the_steps_that_the_kl_sees(pipe):
    def unseen_steps_learned(kl):
        task, levels = task_for(pipe, FinetuneConfig(recipe="critic", groups=1, kl=kl)), set()

        def note(_, inputs, output):
            if output.requires_grad:
                levels.add(inputs[1].item())

        with pipe.unet.register_forward_hook(note):
            steps, *_ = roll_out(task, five(2), torch.Generator().manual_seed(0))
        return len(levels) - steps.x.shape[2]

    assert unseen_steps_learned(kl=1e-4) == 0 < unseen_steps_learned(kl=0)


def test_the_safeguards_weigh_the_same_beside_a_loss_of_any_size(pipe):
    def trained(size):
        class Scaled(GRPO):
            def losses(self, batch, generator):
                return (Loss(size * loss.value) for loss in super().losses(batch, generator))

        model = pipe.with_network(pipe.unet)
        list(finetune(model, CONFIG.replace(iterations=2), reward=ink, objective=Scaled))
        return model.unet.from_dense.weight

    assert not torch.equal(trained(1), pipe.unet.from_dense.weight)
    torch.testing.assert_close(trained(2**-10), trained(1))
