import itertools

import pytest
import torch

from pipeline import DigitPipeline, FinetuneConfig, LegibleError, SampleSettings, evaluate, finetune
from pipeline.readers import strokes
from pipeline.training.objective import Loss
from pipeline.training.objectives.grpo import GRPO

SMALL = FinetuneConfig(digits="35", iterations=4, groups=6, group_size=8, steps=4)


def ink(images, labels):
    return strokes.ink(images)


def assert_same_weights(a, b):
    torch.testing.assert_close(a.unet.state_dict(), b.unet.state_dict(), rtol=0, atol=0)


def test_a_short_run_raises_the_read_rate_on_fresh_noise(pipe):
    fresh = SampleSettings(digits=5, count=150, seed=99)
    before = evaluate(pipe, fresh)
    assert len(list(finetune(pipe, FinetuneConfig(digits=5, iterations=8)))) == 8
    after = evaluate(pipe, fresh)
    assert after.read.low > before.read.high + 0.1
    assert after.accuracy > 0.97


def test_a_digit_that_is_almost_never_read_keeps_its_ink(pipe):
    fresh = SampleSettings(digits=1, count=40)
    before = strokes.ink(pipe.sample(fresh)).mean()
    list(finetune(pipe, FinetuneConfig(digits=1, iterations=8)))
    assert strokes.ink(pipe.sample(fresh)).mean() > 0.6 * before


@pytest.mark.parametrize(
    ("style", "statistic", "change"),
    [("bold", strokes.thickness, 0.2), ("thin", strokes.thickness, -0.2), ("slanted", strokes.slant, 0.06)],
)
def test_each_style_moves_its_statistic(pipe, style, statistic, change):
    fresh = SampleSettings(digits=3, count=40)
    before = statistic(pipe.sample(fresh)).mean()
    list(finetune(pipe, FinetuneConfig(digits=3, iterations=10, ocr=0, **{style: 1})))
    assert (statistic(pipe.sample(fresh)).mean() - before) / change > 1


def test_stopping_between_updates_and_resuming_changes_nothing(pipe, tmp_path):
    whole = list(finetune(pipe, SMALL))
    asked, out = itertools.count(1), tmp_path / "run"
    first = list(finetune(DigitPipeline.from_pretrained("base"), SMALL, out=out, should_stop=lambda: next(asked) == 4))
    assert 0 < len(first) < 4
    rest = list(finetune(DigitPipeline.from_pretrained("base"), SMALL, out=out, resume=True))
    assert [p.metrics for p in first + rest] == [p.metrics for p in whole]
    assert_same_weights(DigitPipeline.from_pretrained(out), pipe)
    with pytest.raises(AssertionError):
        assert_same_weights(DigitPipeline.from_pretrained("base"), pipe)


def test_the_folder_holds_all_that_resuming_needs(pipe, tmp_path):
    for _ in finetune(pipe, SMALL.replace(iterations=2), reward=ink, out=tmp_path / "run"):
        break
    with pytest.raises(LegibleError, match=r"used the reward .*ink; pass it again"):
        finetune(pipe, out=tmp_path / "run", resume=True)
    with pytest.raises(LegibleError, match="has seed 0, and cannot go on with 1"):
        finetune(pipe, SMALL.replace(seed=1), reward=ink, out=tmp_path / "run", resume=True)
    loop = finetune(pipe, reward=ink, out=tmp_path / "run", resume=True)  # with the changed pipe, and no config
    with pytest.raises(LegibleError, match="still going"):
        finetune(pipe, reward=ink, out=tmp_path / "run", resume=True)
    assert [progress.iteration for progress in loop] == [2]
    list(finetune(unbroken := DigitPipeline.from_pretrained("base"), SMALL.replace(iterations=2), reward=ink))
    assert_same_weights(pipe, unbroken)


def test_breaking_out_of_the_loop_saves(pipe, tmp_path):
    for _ in finetune(pipe, SMALL, reward=ink, out=tmp_path / "run"):
        break
    assert_same_weights(DigitPipeline.from_pretrained(tmp_path / "run"), pipe)


def test_an_own_reward_stands_alone(pipe):
    progress = next(finetune(pipe, SMALL, reward=lambda images, labels: labels.numpy() == 5))
    assert progress.metrics["reward"] == progress.metrics["reward/custom"] == 0.5


def test_an_existing_folder_is_never_overwritten(pipe, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(LegibleError, match="already exists"):
        finetune(pipe, SMALL, out=tmp_path)
    pipe.save_pretrained(tmp_path)
    with pytest.raises(LegibleError, match="no fine-tune that can be resumed"):
        finetune(pipe, SMALL, out=tmp_path, resume=True)


@pytest.fixture
def after_one_iteration():
    pipe = DigitPipeline.from_pretrained("base")
    list(finetune(pipe, SMALL.replace(iterations=1), reward=ink))
    return pipe


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda values: 1 / 0, "raised ZeroDivisionError"),
        (lambda values: values * torch.nan, "NaN"),
        (lambda values: values[:, None], r"shape \(48, 1\)"),
        (lambda values: None, "returned None"),
    ],
)
def test_a_broken_reward_ends_with_the_last_good_weights(pipe, tmp_path, after_one_iteration, fault, cause):
    calls = itertools.count()

    def reward(images, labels):
        return fault(ink(images, labels)) if next(calls) else ink(images, labels)

    with pytest.raises(LegibleError, match=cause):
        list(finetune(pipe, SMALL, reward=reward, out=tmp_path / "run"))
    assert_same_weights(DigitPipeline.from_pretrained(tmp_path / "run"), after_one_iteration)


def test_a_diverging_loss_ends_with_the_last_good_weights(pipe, tmp_path, after_one_iteration):
    updates = itertools.count()

    class Diverging(GRPO):
        def losses(self, batch, generator):
            for loss in super().losses(batch, generator):
                yield Loss(loss.value * torch.inf) if next(updates) == 3 else loss

    with pytest.raises(LegibleError, match="diverged"):
        list(finetune(pipe, SMALL, reward=ink, objective=Diverging, out=tmp_path / "run"))
    assert_same_weights(DigitPipeline.from_pretrained(tmp_path / "run"), after_one_iteration)
    assert_same_weights(pipe, after_one_iteration)
