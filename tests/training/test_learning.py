"""What a few seconds of the default recipe do to the base model."""

import pytest

from pipeline import FinetuneConfig, SampleSettings, evaluate, finetune
from pipeline.readers import strokes

pytestmark = pytest.mark.usefixtures("few_samples")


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
    list(finetune(pipe, FinetuneConfig(digits=1, iterations=8, groups=4)))
    assert strokes.ink(pipe.sample(fresh)).mean() > 0.6 * before


@pytest.mark.parametrize(
    ("style", "statistic", "change"),
    [("bold", strokes.thickness, 0.2), ("thin", strokes.thickness, -0.2), ("slanted", strokes.slant, 0.06)],
)
def test_each_style_moves_its_statistic(pipe, style, statistic, change, without_tesseract):
    fresh = SampleSettings(digits=3, count=40)
    before = statistic(pipe.sample(fresh)).mean()
    list(finetune(pipe, FinetuneConfig(digits=3, iterations=10, groups=4, ocr=0, **{style: 1})))
    assert (statistic(pipe.sample(fresh)).mean() - before) / change > 1
