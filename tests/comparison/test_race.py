from dataclasses import replace
from types import SimpleNamespace

import pytest

from pipeline.comparison.race import Goal, Point, faults_of, standing
from pipeline.evaluation.report import Typical

GOAL = Goal(read=0.9, variety=0.7, count=500)
GOOD = Point(
    "a", 0, 1, 1.0, 48, 1.0, read=0.95, variety=0.8, accuracy=1.0, haze=0.1, roughness=1.0, distance=50, faults=0
)


@pytest.mark.parametrize(
    "fault",
    [{"read": 0.89}, {"variety": 0.69}, {"accuracy": 0.98}, {"haze": 0.6}, {"roughness": 1.06}, {"roughness": 0.9}],
)
def test_the_goal_is_met_only_with_no_fault(fault):
    def shortfall(point):
        report = SimpleNamespace(**vars(point), typical=Typical(accuracy=0.995, haze=0.05, specks_by_class={}))
        return replace(point, faults=faults_of(report, GOAL)).shortfall(GOAL)

    assert shortfall(GOOD) == 0
    assert shortfall(replace(GOOD, **fault)) > 0


def test_a_recipe_stands_where_its_median_seed_first_met_the_goal():
    reads = {0: [0.95, 0.95, 0.95], 1: [0.5, 0.91, 0.99], 2: [0.5, 0.8, 0.7]}
    points = [replace(GOOD, seed=seed, seconds=t, read=read) for seed in reads for t, read in enumerate(reads[seed])]
    assert standing(points, GOAL).read == 0.91
    assert standing(points[3:], GOAL).read == 0.8, "with half its seeds short, it has not reached the goal"


def test_with_no_read_rate_it_stands_at_its_best_reward_that_kept_the_variety():
    points = [replace(GOOD, read=None, reward=r, variety=v) for r, v in ((0.1, 1.0), (0.5, 0.8), (0.9, 0.3))]
    assert standing(points, replace(GOAL, read=None)).reward == 0.5
