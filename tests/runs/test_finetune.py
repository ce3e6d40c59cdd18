import itertools

import pytest
import torch

from pipeline import DigitPipeline, FinetuneConfig, LegibleError, finetune
from pipeline.training.objective import Loss
from pipeline.training.objectives.grpo import GRPO
from tests.models import assert_same_weights, ink
from tests.support import with_few_samples

SMALL = FinetuneConfig(digits="35", iterations=4, groups=2, group_size=4, steps=4)

pytestmark = pytest.mark.usefixtures("few_samples")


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


@pytest.fixture(scope="module")
def after_one_iteration():
    pipe = DigitPipeline.from_pretrained("base")
    with with_few_samples():
        list(finetune(pipe, SMALL.replace(iterations=1), reward=ink))
    return pipe


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda values: 1 / 0, "raised ZeroDivisionError"),
        (lambda values: values * torch.nan, "NaN"),
        (lambda values: values[:, None], r"shape \(8, 1\)"),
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
