import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.stats.contingency_tables import mcnemar as their_mcnemar
from statsmodels.stats.proportion import proportion_confint

from pytest_edueval.results.intervals import (
    change_interval,
    mcnemar,
    mean_interval,
    open_change_interval,
    tango,
)

counts = st.integers(0, 300)


@given(counts, counts, st.sampled_from([0.9, 0.95, 0.998]))
def test_a_rate_has_wilsons_interval(right, wrong, level):
    values = [1.0] * right + [0.0] * (wrong + 1)
    expected = proportion_confint(right, len(values), 1 - level, "wilson")
    found = mean_interval(values, [1.0] * len(values), 0, 1, level)
    assert found == pytest.approx(expected, abs=1e-12)


@given(counts, counts)
def test_mcnemar_agrees_with_scipy_and_statsmodels(worse, better):
    one_sided, two_sided = mcnemar(worse + 1, better)
    test = stats.binomtest(worse + 1, worse + 1 + better, alternative="greater")
    assert one_sided == pytest.approx(test.pvalue)
    assert two_sided == pytest.approx(their_mcnemar([[0, worse + 1], [better, 0]]).pvalue)


def test_mcnemar_takes_no_flips_and_very_many():
    assert mcnemar(0, 0) == (1, 1)
    assert mcnemar(5100, 5000)[1] == pytest.approx(stats.binomtest(5100, 10_100).pvalue)


def test_unbounded_scores_have_students_intervals():
    a, b = np.random.default_rng(0).normal(50, 10, (2, 60))
    ones = [1.0] * 60
    assert mean_interval(a, ones, None, None) == pytest.approx(
        stats.ttest_1samp(a, 0).confidence_interval()
    )
    assert open_change_interval(b - a, ones, 50, len(a)) == pytest.approx(
        stats.ttest_rel(b, a).confidence_interval()
    )


def test_one_unbounded_score_has_no_interval():
    assert mean_interval([3.0], [1.0], None, None) == (None, None)
    assert open_change_interval([3.0], [1.0], 3, 1) == (None, None)


@pytest.mark.parametrize(("gains", "losses", "n"), [(14, 40, 1319), (3, 1, 25), (150, 86, 1600)])
def test_tangos_ends_are_where_the_score_statistic_is_critical(gains, losses, n):
    for end in tango(gains / n, losses / n, n):

        def surprise(lost, end=end):
            cells = [lost + end, lost, 1 - 2 * lost - end]
            return -np.dot([gains, losses, n - gains - losses], np.log(cells))

        limits = (max(0, -end), (1 - end) / 2)
        lost = optimize.minimize_scalar(surprise, bounds=limits, options={"xatol": 1e-12}).x
        score = (gains - losses - n * end) / math.sqrt(n * (2 * lost + end * (1 - end)))
        assert abs(score) == pytest.approx(1.96, abs=1e-3)


@given(counts, counts, counts)
def test_changes_that_are_whole_flips_have_tangos_interval(gains, losses, same):
    changes = [1.0] * gains + [-1.0] * losses + [0.0] * (same + 1)
    n = len(changes)
    found = change_interval(changes, [1.0] * n, 1)
    assert found == pytest.approx(tango(gains / n, losses / n, n), abs=1e-9)
    assert -1 <= found[0] < (gains - losses) / n < found[1] <= 1


@pytest.mark.parametrize(
    ("n", "lose", "gain"), [(100, 0.02, 0), (100, 0.01, 0.01), (40, 0.1, 0.02), (300, 0.01, 0)]
)
def test_paired_intervals_cover_with_few_flips(n, lose, gain):
    chances = stats.multinomial(n, [gain, lose, 1 - gain - lose])
    covered = sum(
        chances.pmf([up, down, n - up - down])
        for up in range(8)
        for down in range(16)
        if (ends := tango(up / n, down / n, n))[0] <= gain - lose <= ends[1]
    )
    assert covered >= 0.94


def test_graded_scores_and_their_changes_are_covered():
    random, ones = np.random.default_rng(0), [1.0] * 50
    scores = random.beta(0.5, 4, (400, 50))
    ends = np.array([mean_interval(row.tolist(), ones, 0, 1) for row in scores])
    assert np.mean((ends[:, 0] <= 1 / 9) & (ends[:, 1] >= 1 / 9)) >= 0.94
    changes = -scores * (random.random(scores.shape) < 0.1)
    ends = np.array([change_interval(row.tolist(), ones, 1) for row in changes])
    assert np.mean((ends[:, 0] <= -1 / 90) & (ends[:, 1] >= -1 / 90)) >= 0.94


def test_unchanged_items_never_look_certain():
    assert change_interval([0.0] * 20, [1.0] * 20, 1)[1] > 0.1
    assert open_change_interval([0.0] * 20, [1.0] * 20, 10, 0)[1] > 1
