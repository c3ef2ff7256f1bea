from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edueval.results.betting import round_size, uniform_draws


@pytest.mark.parametrize("risk", [0.05, 0.3])
@pytest.mark.parametrize("ones", [1, 3, 6])
def test_over_every_order_the_true_total_is_refuted_no_more_often_than_the_risk(ones, risk):
    sides = []
    for places in combinations(range(12), ones):
        values = np.zeros(12)
        values[list(places)] = 1
        sides.append(uniform_draws(values, 12, 0, 1).side_of(ones, risk))
    assert max(sides.count(1), sides.count(-1)) <= risk * len(sides)


@given(st.lists(st.floats(-2, 3), min_size=1, max_size=60), st.integers(0, 500))
def test_bounds_lie_within_what_is_possible_and_agree_with_the_test(values, undrawn):
    draws = uniform_draws(np.array(values), len(values) + undrawn, -2, 3)
    low, high = draws.bounds(0.05)
    assert low >= sum(values) - 2 * undrawn - 1e-9
    assert high <= sum(values) + 3 * undrawn + 1e-9
    assert draws._exceeds(low - 0.01, 0.05)
    assert draws._mirror()._exceeds(-high - 0.01, 0.05)


def test_a_total_that_no_undrawn_value_could_reach_is_refuted_for_certain():
    draws = uniform_draws(np.array([0.0, 0.0, 1.0]), 1000, 0, 1)
    assert draws.side_of(0.5, 1e-300) == 1
    assert draws.side_of(999, 1e-300) == -1


def test_a_total_that_may_yet_be_met_exactly_is_not_refuted():
    assert uniform_draws(np.zeros(999), 1000, 0, 1).side_of(0, 0.05) == 0
    assert uniform_draws(np.array([]), 1000, 0, 1).side_of(500, 0.05) == 0


def test_mmlu_has_no_more_looks_than_intervals_after_a_stop_allow_for():
    drawn = looks = 0
    while (drawn := drawn + round_size(drawn, 14_042)) < 14_042:
        looks += 1
    assert looks <= 25
