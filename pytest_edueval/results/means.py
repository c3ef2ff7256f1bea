"""Metrics that are a weighted mean, or a function of one: RMSE, perplexity and bits per byte."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from pytest_edueval.core.metrics import Metric
from pytest_edueval.results.intervals import Interval, log_interval, mean_interval, weighted_mean
from pytest_edueval.results.tallies import ItemScore

# JSON has no infinity, and the square of this exponential is still finite.
_LARGEST_EXPONENT = 300.0


@dataclass(frozen=True)
class Transform:
    """A rising function of a mean."""

    of: Callable[[float], float]
    slope: Callable[[float], float]


def _exp(mean: float) -> float:
    return math.exp(min(mean, _LARGEST_EXPONENT))


TRANSFORMS = {
    "mean": Transform(lambda mean: mean, lambda _: 1.0),
    "root_mean_square": Transform(math.sqrt, lambda mean: 0.5 / math.sqrt(mean) if mean else 1.0),
    "perplexity": Transform(_exp, _exp),
    "bits_per_byte": Transform(lambda mean: mean / math.log(2), lambda _: 1 / math.log(2)),
}


def observe(metric: Metric, items: Sequence[ItemScore]) -> tuple[list[float], list[float]]:
    """What each item adds to the mean before it is transformed, and each item's weight."""
    name = metric.name
    if metric.uses_stats:
        stats = [item.stats(name) for item in items]
        losses = [-math.fsum(logprob for logprob, _ in own) for own in stats]
        counts = [math.fsum(count for _, count in own) for own in stats]
        return [loss / n if n else 0.0 for loss, n in zip(losses, counts, strict=True)], counts
    power = 2 if metric.root_mean_square else 1
    values = [item.values[name] ** power for item in items]
    if metric.weight is None:
        return values, [1.0] * len(items)
    return values, [item.values.get(metric.weight, 1.0) for item in items]


def mean_with_interval(
    metric: Metric,
    clusters: Sequence[str | None],
    values: Sequence[float],
    weights: Sequence[float],
    level: float,
) -> tuple[float, float | None, float | None] | None:
    """The metric and the ends of its interval, or None if no item has any weight."""
    if any(clusters) or min(weights, default=1) <= 0:
        values, weights = _by_cluster(clusters, values, weights)
    if not values:
        return None
    transform = TRANSFORMS[metric.aggregate].of
    ends = _interval(metric, values, weights, level)
    low, high = (None if end is None else transform(end) for end in ends)
    return transform(weighted_mean(values, weights)), low, high


def _interval(
    metric: Metric, values: Sequence[float], weights: Sequence[float], level: float
) -> Interval:
    if metric.aggregate != "mean":
        return mean_interval(values, weights, 0.0, None, level)
    if metric.skewed and metric.better == "lower" and metric.low is not None:
        return log_interval(values, weights, metric.low, metric.high, level)
    if metric.skewed and metric.better == "higher" and metric.high is not None:
        return log_interval(values, weights, metric.high, metric.low, level)
    return mean_interval(values, weights, metric.low, metric.high, level)


def _by_cluster(
    clusters: Sequence[str | None], values: Sequence[float], weights: Sequence[float]
) -> tuple[list[float], list[float]]:
    """A cluster counts as one observation, with the weight of all its items."""
    sums: dict[Hashable, float] = defaultdict(float)
    totals: dict[Hashable, float] = defaultdict(float)
    for place, (cluster, value, weight) in enumerate(zip(clusters, values, weights, strict=True)):
        if weight > 0:
            sums[cluster or place] += weight * value
            totals[cluster or place] += weight
    return [sums[unit] / total for unit, total in totals.items()], list(totals.values())
