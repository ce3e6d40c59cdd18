import pytest
import torch

from pipeline.evaluation.statistics import Rate, frechet_distance, lies_near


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
    assert lies_near(samples, real).float().mean() > 0.9
    assert lies_near(real, samples).float().mean() == pytest.approx(0.5, abs=0.05)
