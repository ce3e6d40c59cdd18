import pytest
import torch

from pipeline import DigitPipeline, SampleSettings, evaluate
from pipeline.evaluation.report import Measurements, Rate, coverage, evaluate_real, frechet_distance, score
from pipeline.readers.classifier import shipped_classifier

LABELS = torch.arange(300) // 30


def test_wilson_interval():
    rate = Rate.of(torch.arange(10.0).lt(8).float())
    assert (rate.value, rate.low, rate.high) == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)


def test_frechet_distance_of_a_shifted_and_scaled_cloud():
    a = torch.randn(500, 6, generator=torch.Generator().manual_seed(0))
    a -= a.mean(0)
    assert frechet_distance(a, a) == pytest.approx(0, abs=1e-6)
    assert frechet_distance(a, 3 * a + 2) == pytest.approx(6 * 2**2 + (3 - 1) ** 2 * a.var(0).sum().item(), rel=1e-4)


def test_dropping_a_mode_costs_recall_and_not_precision():
    real, samples = torch.randn(2, 400, 2, generator=torch.Generator().manual_seed(0))
    real[200:] += 50
    assert coverage(samples, real) > 0.9
    assert coverage(real, samples) == pytest.approx(0.5, abs=0.05)


def test_real_digits_score_as_real():
    report = evaluate_real(SampleSettings(count=200))
    assert (report.variety, report.roughness, report.ink) == pytest.approx((1, 1, 1), abs=0.04)
    assert report.accuracy > 0.98


def test_each_kind_of_damage_moves_its_figure(digits):
    clean = score(Measurements.of(digits, LABELS))
    collapsed = score(Measurements.of(digits[::30].repeat_interleave(30, 0), LABELS))
    gridded = score(Measurements.of(torch.maximum(digits, (torch.arange(28) % 2 * 40).byte()), LABELS))
    assert collapsed.variety < 0.01
    assert collapsed.recall < 0.05
    assert collapsed.distance > clean.distance
    assert gridded.haze > 15
    assert gridded.roughness > 1.1
    assert gridded.read == clean.read, "OCR cannot see it"


def test_the_judge_is_not_the_reward():
    assert shipped_classifier("judge").config.channels != shipped_classifier("reward").config.channels


def test_the_shipped_checkpoints_are_good():
    base, tuned = (
        evaluate(DigitPipeline.from_pretrained(name), SampleSettings(count=40)) for name in ("base", "tuned")
    )
    assert min(base.accuracy, tuned.accuracy) >= 0.985
    assert max(base.haze, tuned.haze) < 0.5
    assert max(tuned.specks_by_digit.values()) < 0.2
    assert base.variety > 0.92
    assert tuned.variety > 0.8
    assert tuned.read.low > base.read.high + 0.55
