"""Intervals for functions of summed counts, by resampling items or their clusters."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pytest_edueval.core.metrics import Metric
from pytest_edueval.results.counts import COUNTED
from pytest_edueval.results.intervals import ENOUGH_CHANGES, Z95, wilson, z_score
from pytest_edueval.results.tallies import ItemScore

Array = NDArray[np.float64]
_RESAMPLES = 1000
_MOST_CELLS = 2_000_000


class Resamples:
    """A metric in one or two runs of the same items, on all of them and on seeded resamples.

    Both runs are scored on the same resamples, so what is computed from the two is paired.
    `estimate` and `difference` make one for each scope, and then ask it for an interval.
    """

    def __init__(self, metric: Metric, *runs: Sequence[ItemScore]) -> None:
        score = COUNTED[metric.aggregate].score
        self._metric = metric
        self._tables = [_table(metric, items, runs[-1]) for items in runs]
        self._resampled = [
            np.array([score(sums) for sums in _resampled_sums(table).tolist()])
            for table in self._tables
        ]
        self.values = [score(table.sum(axis=0).tolist()) for table in self._tables]
        """The metric in each run."""

    def interval(self, level: float) -> tuple[float, float]:
        """For the metric in the one run."""
        [value], [resampled] = self.values, self._resampled
        low, high = _percentile_interval(value, resampled, level)
        # Resampling a few equal items shows no doubt, so allow for items unlike any that were seen.
        (bottom, top), unseen = self._range(), self._unseen_share(level)
        low = max(bottom, min(low, value - unseen * (value - bottom)))
        high = max(high, value + unseen * (top - value))
        return low, high if self._metric.high is None else min(high, top)

    def change_interval(self, scale: float, level: float) -> tuple[float, float]:
        """Around b - a for the two runs, as wide as the noise in b - scale·a."""
        (a, b), (old, new), (before, after) = self.values, self._resampled, self._tables
        low, high = _percentile_interval(b - a, new - old - (scale - 1) * (old - a), level)
        if before.shape != after.shape or (before != after).any(axis=1).sum() >= ENOUGH_CHANGES:
            return low, high
        # The bootstrap's interval shrinks to nothing when few items change.
        bottom, top = self._range()
        unseen = self._unseen_share(level) * (top - bottom)
        return min(low, b - a - unseen), max(high, b - a + unseen)

    def _unseen_share(self, level: float) -> float:
        """The largest share of all items that a sample of this size could have missed."""
        return wilson(0.0, len(self._tables[0]), z_score(level))[1]

    def _range(self) -> tuple[float, float]:
        """TER has no upper bound, and is taken to reach 100 or twice its value."""
        low, high = self._metric.low, self._metric.high
        return low or 0.0, max(100.0, 2 * max(self.values)) if high is None else high


def _percentile_interval(value: float, resampled: Array, level: float) -> tuple[float, float]:
    """The 95% percentile interval, stretched to `level`, whose own tails have too few resamples."""
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
    stretch = z_score(level) / Z95
    return value - stretch * max(0.0, value - low), value + stretch * max(0.0, high - value)


def _table(metric: Metric, items: Sequence[ItemScore], named_as: Sequence[ItemScore]) -> Array:
    """A row of counts for each cluster or lone item, whatever order the items are in."""
    units, stats = [], []
    for item, named in zip(items, named_as, strict=True):
        for each in item.stats(metric.name):
            units.append(named.cluster or f"{named.samples[0].key.benchmark} {named.id}")
            stats.append(each)
    rows = np.array(COUNTED[metric.aggregate].table(stats), dtype=float)
    names, places = np.unique(units, return_inverse=True)
    table = np.zeros((len(names), rows.shape[1]))
    np.add.at(table, places, rows)
    return table


def _resampled_sums(table: Array) -> Array:
    """The draws depend on the number of rows alone."""
    random, units = np.random.RandomState(0), len(table)  # its stream is fixed across versions
    step = max(1, _MOST_CELLS // units)
    sums = []
    for start in range(0, _RESAMPLES, step):
        draws = random.randint(units, size=(min(step, _RESAMPLES - start), units))
        times = np.array([np.bincount(row, minlength=units) for row in draws], dtype=float)
        sums.append(times @ table)
    return np.vstack(sums)
