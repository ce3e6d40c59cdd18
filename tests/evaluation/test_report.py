import pytest
import torch

from pipeline import DigitPipeline, SampleSettings, evaluate
from pipeline.evaluation.report import evaluate_real, score_samples
from pipeline.readers.classifier import Classifier
from pipeline.readers.samples import Samples

LABELS = torch.arange(300) // 30


def score(pipe, images):
    return score_samples(pipe, Samples(images, LABELS, pipe.images, pipe.classifiers))


def test_real_digits_score_as_real(pipe):
    report = evaluate_real(pipe, SampleSettings(count=200))
    assert (report.variety, report.roughness, report.ink) == pytest.approx((1, 1, 1), abs=0.04)
    assert report.accuracy > 0.98


def test_each_kind_of_damage_moves_its_figure(pipe, digits):
    clean = score(pipe, digits)
    collapsed = score(pipe, digits[::30].repeat_interleave(30, 0))
    gridded = score(pipe, torch.maximum(digits, (torch.arange(28) % 2 * 40).byte()))
    assert collapsed.variety < 0.01
    assert collapsed.recall < 0.05
    assert collapsed.distance > clean.distance
    assert gridded.haze > 15
    assert gridded.roughness > 1.1
    assert gridded.read == clean.read, "OCR cannot see it"


def test_the_judge_is_not_the_reward(pipe):
    judge, reward = (pipe.classifiers.network(role, Classifier) for role in ("judge", "reward"))
    assert judge.config.channels != reward.config.channels


def test_the_shipped_checkpoints_are_good():
    base, tuned = (
        evaluate(DigitPipeline.from_pretrained(name), SampleSettings(count=40)) for name in ("base", "tuned")
    )
    assert min(base.accuracy, tuned.accuracy) >= 0.985
    assert max(base.haze, tuned.haze) < 0.5
    assert max(tuned.specks_by_class.values()) < 0.2
    assert base.variety > 0.92
    assert tuned.variety > 0.8
    assert tuned.read.low > base.read.high + 0.55


@pytest.mark.parametrize("grey", [0, 255])
def test_blank_images_have_no_precision(pipe, without_tesseract, grey):
    report = score(pipe, torch.full((300, 28, 28), grey, dtype=torch.uint8))
    assert (report.precision, report.recall, report.variety) == (0, 0, 0)
