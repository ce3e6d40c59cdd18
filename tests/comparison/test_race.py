from dataclasses import replace

import pytest

from pipeline.comparison.race import Point, standing
from pipeline.settings.compare import CompareSettings

GOAL = CompareSettings()
GOOD = Point("a", 0, 1, 1.0, 48, read=0.95, variety=0.8, accuracy=1.0, haze=0.1, roughness=1.0, distance=50)


@pytest.mark.parametrize(
    "fault",
    [{"read": 0.89}, {"variety": 0.69}, {"accuracy": 0.98}, {"haze": 0.6}, {"roughness": 1.06}, {"roughness": 0.9}],
)
def test_the_goal_is_met_only_with_no_fault(fault):
    assert GOOD.shortfall(GOAL) == 0
    assert replace(GOOD, **fault).shortfall(GOAL) > 0


def test_a_recipe_stands_where_its_median_seed_first_met_the_goal():
    reads = {0: [0.95, 0.95, 0.95], 1: [0.5, 0.91, 0.99], 2: [0.5, 0.8, 0.7]}
    points = [replace(GOOD, seed=seed, seconds=t, read=read) for seed in reads for t, read in enumerate(reads[seed])]
    assert standing(points, GOAL).read == 0.91
    assert standing(points[3:], GOAL).read == 0.8, "with half its seeds short, it has not reached the goal"
