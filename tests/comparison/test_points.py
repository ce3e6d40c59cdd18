from dataclasses import replace

import pytest
import torch

from pipeline import LegiblePipeline
from pipeline.comparison.points import Clock, Gauge, Goal, Look
from pipeline.comparison.race import Race, train_until
from pipeline.comparison.tasks import FAILURE_SCORE, flaky_ocr, flare
from pipeline.evaluation.estimates import Estimate
from pipeline.evaluation.faults import faults_of
from pipeline.settings.compare import CompareSettings

GOAL = Goal(reward=0.9, read=None, variety=0.7)


@pytest.fixture(scope="module")
def race():
    return Race(LegiblePipeline.from_pretrained("base"), CompareSettings(count=20, ocr=0, jpeg=1))


@pytest.fixture
def look(race):
    report = race.gauge.start_look.report
    return lambda reward, **figures: Look(Estimate(reward, reward - 0.05, reward + 0.05), replace(report, **figures))


@pytest.mark.parametrize("fault", [{"variety": 0.69}, {"shapes": 0.62}, {"accuracy": 0.9}, {"haze": 1.1}])
def test_the_goal_is_met_only_by_a_sound_model(look, fault):
    assert look(0.9).meets(GOAL, [])
    assert not look(0.89).meets(GOAL, [])
    assert not look(0.9, **fault).meets(GOAL, [])


def test_a_fault_of_the_start_is_not_held_against_a_run(look):
    inherited = faults_of(look(0, haze=2).report)
    assert look(0.9, haze=2).meets(GOAL, inherited)
    assert not look(0.9, haze=5).meets(GOAL, inherited)


@pytest.mark.parametrize(
    ("rewards", "counts", "reached"),
    [
        ([0.5], [125], False),
        ([0.88, 0.89], [125, 500], False),
        ([0.88, 0.91, 0.89], [125, 500, 500], False),
        ([0.88, 0.95, 0.91], [125, 500, 500], True),
    ],
)
def test_samples_are_spent_only_near_the_goal_and_a_pass_is_confirmed(
    race, look, monkeypatch, rewards, counts, reached
):
    gauge, asked = replace(race.gauge, count=500, goal=GOAL), []
    vars(gauge)["inherited"] = []

    def scripted(self, model, count, *name):
        asked.append(self.settings(count, *name))
        return look(rewards[len(asked) - 1])

    monkeypatch.setattr(Gauge, "look", scripted)
    point = gauge.measure(None, Clock(3, 1.0, 100), seed=0, last=False, arrived=False)
    assert ([settings.count for settings in asked], point.reached, point.reward.value) == (counts, reached, rewards[-1])
    assert len({settings.seed for settings in asked}) == len(asked)


def test_measuring_takes_none_of_a_runs_time_and_tesseract_reads_nothing_in_vain(race, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("pipeline.training.loop.time", type("Time", (), {"monotonic": staticmethod(lambda: now[0])}))
    monkeypatch.setattr("pipeline.readers.tesseract.read_pages", None)
    trainer = race.trainer(race.contender("nft,groups=1,group_size=4,steps=3", None), seed=0)
    train_until(trainer, "iterations", 1)
    now[0] += 5
    assert race.gauge.look(trainer.result, 8).report.read is None
    assert train_until(trainer, "images", 7) == Clock(2, 0, 8)


@pytest.mark.parametrize(
    ("settings", "reward", "read"),
    [
        ({}, None, 0.9),
        ({"target": 1}, None, None),
        ({"bold": 1}, None, None),
        ({"ocr": 1}, flare, None),
        ({"read": 0.5}, flare, 0.5),
    ],
)
def test_the_read_rate_is_the_goal_only_if_it_is_the_reward_or_is_asked_for(race, settings, reward, read):
    assert Race(race.start, CompareSettings(**settings), reward).goal.read == read


def test_flare_is_about_the_outline_and_not_its_brightness():
    images = torch.zeros(3, 28, 28, dtype=torch.uint8)
    images[:, :, 10:18] = 100
    images[1:, 20:, 7:21] = 100
    images[2] *= 2
    assert flare(images, None).tolist() == [0, 6, 6]


def test_the_flaky_scorer_is_the_ocr_reward_with_noise_and_rare_failures(race, digits):
    judged = Race(race.start, CompareSettings(), flaky_ocr, judged_by={"ocr": 1})
    labels = torch.arange(300) // 30
    flaky, clean = flaky_ocr(digits, labels), judged.gauge.scorer(digits, labels).total
    failed = flaky == FAILURE_SCORE
    assert failed.sum() < 12
    assert set(clean.round(decimals=1).double().round(decimals=1).tolist()) == {-0.1, 0, 1}
    assert ((flaky - clean)[~failed].mean(), (flaky - clean)[~failed].std()) == pytest.approx((0, 0.3), abs=0.06)


@pytest.mark.parametrize(("share", "measured_at"), [(0.2, [1, 2, 4, 6]), (0.5, [1, 2, 3, 4, 5, 6])])
def test_a_run_that_has_only_begun_is_measured_less_often(pipe, monkeypatch, share, measured_at):
    race = Race(pipe, CompareSettings(count=20, ocr=0, jpeg=1, target=1, iterations=6))
    start = race.gauge.start_point
    reward = replace(start.reward, value=start.reward.value + share * (1 - start.reward.value))
    monkeypatch.setattr(Gauge, "measure", lambda self, model, clock, *_: replace(start, clock=clock, reward=reward))
    result = race.run(race.contender("plain-grpo,groups=1,group_size=2,steps=3", None), seed=1)
    assert [point.clock.iterations for point in result.points] == measured_at
