from dataclasses import replace

import pytest
import torch

from pipeline import FinetuneConfig, LegiblePipeline, SampleSettings
from pipeline.evaluation.verdict import Assessment, Verdict
from pipeline.readers import strokes
from pipeline.rewards.scoring import Scorer

SETTINGS = SampleSettings(classes=(5,), count=40)


@pytest.fixture(scope="module")
def judge():
    base, tuned = (LegiblePipeline.from_pretrained(name) for name in ("base", "tuned"))
    for pipe in (base, tuned):
        pipe.sample = lambda _, drawn=pipe.sample(SETTINGS): drawn  # noqa: B008

    def judge(reward=None, before=base, after=tuned, trained=True, **weights):
        config = FinetuneConfig(**{"classifier": 0} | weights)
        scorer = Scorer(config.fitted(base.info, own_reward=reward is not None), base, reward)
        return Verdict.of(before, after, SETTINGS, scorer, trained)

    judge.base, judge.tuned = base, tuned
    return judge


def damaged(side, **figures):
    return replace(side, report=replace(side.report, **figures))


def test_it_is_good_only_if_the_reward_improved(judge):
    forwards, backwards, idle = judge(), judge(before=judge.tuned, after=judge.base), judge(after=judge.base)
    assert (forwards.good, backwards.good, idle.good) == (True, False, False)
    assert forwards.changes.startswith("Tesseract read")
    assert "improved, by 0." in forwards.changes
    assert "got worse, by 0." in backwards.changes
    assert "was not learned" in idle.changes
    assert forwards.conditions == (
        "Measured on 40 fresh samples of class 5 (classifier-free guidance 2, dpm++ sampler, 6 steps)."
    )


def test_it_speaks_of_the_reward_that_was_trained(judge):
    verdict = judge(ocr=0, bold=1)
    assert verdict.changes.startswith("Its strokes were")
    assert "Tesseract" not in verdict.changes
    assert verdict.rows[0][0] == "reward: bold"


def test_a_tiny_reward_with_a_wild_score_gets_the_verdict_of_the_plain_one(judge):
    def upright(images, labels):
        return -strokes.slant(images).abs()

    def flaky(images, labels):
        return (1e-6 * upright(images, labels)).masked_fill(torch.arange(40) == 3, -10)

    plain, tiny = judge(upright), judge(flaky)
    assert plain.good
    assert tiny.good
    assert tiny.gain.value == pytest.approx(1e-6 * plain.gain.value, rel=0.15)
    assert "for 1 of the samples" in tiny.changes
    assert float(tiny.rows[0][1]) < float(tiny.rows[0][2]) < 0


def test_a_reward_that_never_varied_is_reported_as_that(judge):
    verdict = judge(lambda images, labels: labels)
    assert not verdict.good
    assert "never varied" in verdict.changes


def test_a_run_with_no_iteration_is_never_good_however_its_scorer_drifts(judge):
    calls = iter(range(2))
    verdict = judge(lambda images, labels: labels + next(calls), after=judge.base, trained=False)
    assert verdict.gain.low > 0
    assert not verdict.good
    assert "nothing was learned" in verdict.changes


@pytest.mark.parametrize(
    ("figure", "bad", "worse", "word"),
    [
        ("variety", 0.5, 0.3, "collapsed"),
        ("variety_by_class", {"5": 0.3}, {"5": 0.1}, "samples of 5 had collapsed"),
        ("shapes", 0.3, 0.1, "shapes had collapsed"),
        ("haze", 2, 9, "dirtied"),
        ("specks_by_class", {"5": 0.6}, {"5": 0.9}, "stray marks"),
        ("roughness", 1.15, 1.3, "ragged"),
        ("roughness", 0.8, 0.6, "blurred"),
        ("accuracy", 0.9, 0.5, "looked like the class"),
    ],
)
def test_a_fault_is_flagged_on_its_side_and_spoils_only_a_run_that_caused_it(judge, figure, bad, worse, word):
    sound = judge()
    before, after = (damaged(side, **{figure: bad}) for side in (sound.before, sound.after))
    broken, mended = replace(sound, after=after), replace(sound, before=before)
    inherited = replace(mended, after=after)
    worsened = replace(mended, after=damaged(after, **{figure: worse}))
    assert [v.good for v in (broken, mended, inherited, worsened)] == [False, True, True, False]
    assert [[fault.split(":")[0] for fault in v.faults] for v in (sound, broken, mended, inherited)] == [
        *([], ["After"], ["Before"], ["After", "Before"])
    ]
    assert word in broken.summary


def test_two_checkpoints_with_no_reward_between_them_have_only_figures(judge):
    sound = judge()
    verdict = Verdict(Assessment(sound.before.report), Assessment(sound.after.report))
    assert (verdict.good, verdict.changes, verdict.rows) == (False, "", sound.rows[1:])


def test_it_does_not_say_varied_of_a_model_that_lost_much_variety(judge):
    verdict = judge()
    assert verdict.summary.startswith("It stayed varied")
    narrower = replace(verdict, after=damaged(verdict.after, variety=0.68 * verdict.before.report.variety))
    assert narrower.summary == "Nothing broke, but it kept only 68% of its variety."
