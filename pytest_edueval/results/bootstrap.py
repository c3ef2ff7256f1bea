"""Intervals for functions of summed counts, by resampling items or their clusters."""

from collections.abc import Sequence

import numpy as np

from pytest_edueval.core.metrics import Metric
from pytest_edueval.results.counts import COUNTED, Array
from pytest_edueval.results.intervals import Z95, wilson, z_score
from pytest_edueval.results.tallies import ItemScore

_RESAMPLES = 1000
_MOST_CELLS = 2_000_000


class Resamples:
    """A metric in one or more runs of the same items, on all of them and on seeded resamples.

    Every run is scored on the same resamples, so what is computed from two of them is paired.
    `estimate` and `difference` make one for each scope, and call `interval` on it.
    """

    def __init__(self, metric: Metric, *runs: Sequence[ItemScore]) -> None:
        counted = COUNTED[metric.aggregate]
        tables = [_table(metric, items, runs[-1]) for items in runs]
        self.units = len(tables[0])
        """How many items or clusters are resampled."""
        first, last = tables[0], tables[-1]
        same = (first == last).all(axis=1).sum() if first.shape == last.shape else 0
        self.changed = self.units - int(same)
        """How many of them differ between the first run and the last."""
        self.values = [float(counted.score(each.sum(axis=0)[None])[0]) for each in tables]
        """The metric in each run."""
        self.resampled = [counted.score(_resampled_sums(each)) for each in tables]
        """The same, on each resample."""

    def unseen_share(self, level: float) -> float:
        """The largest share of all items that a sample of this size could have missed."""
        return wilson(0.0, self.units, z_score(level))[1]


def percentile_interval(value: float, resampled: Array, level: float) -> tuple[float, float]:
    """The 95% percentile interval, stretched to `level`, whose own tails have too few resamples."""
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
    stretch = z_score(level) / Z95
    return value - stretch * max(0.0, value - low), value + stretch * max(0.0, high - value)


def counted_with_interval(
    metric: Metric, items: Sequence[ItemScore], level: float
) -> tuple[float, float, float]:
    """The metric and the ends of its interval."""
    resamples = Resamples(metric, items)
    [value], [resampled] = resamples.values, resamples.resampled
    low, high = percentile_interval(value, resampled, level)
    # Resampling a few equal items shows no doubt, so allow for items unlike any that were seen.
    bottom, top = range_of(metric, value)
    unseen = resamples.unseen_share(level)
    low = min(low, value - unseen * (value - bottom))
    high = max(high, value + unseen * (top - value))
    return value, max(low, bottom), high if metric.high is None else min(high, top)


def range_of(metric: Metric, value: float) -> tuple[float, float]:
    """Its bounds. TER has no upper one, and is taken to reach 100 or twice its value."""
    return metric.low or 0.0, max(100.0, 2 * value) if metric.high is None else metric.high


def _table(metric: Metric, items: Sequence[ItemScore], named_as: Sequence[ItemScore]) -> Array:
    """A row of counts for each cluster or lone item, whatever order the items are in."""
    units, stats = [], []
    for item, named in zip(items, named_as, strict=True):
        for each in item.stats(metric.name):
            units.append(named.cluster or f"{named.samples[0].key.benchmark} {named.id}")
            stats.append(each)
    rows = COUNTED[metric.aggregate].table(stats)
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
