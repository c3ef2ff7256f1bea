"""95% intervals for means."""

import math
import operator
from collections.abc import Sequence
from statistics import NormalDist

Interval = tuple[float | None, float | None]
Z95 = NormalDist().inv_cdf(0.975)


def wilson(rate: float, n: float, z: float = Z95) -> tuple[float, float]:
    """Wilson's score interval, which keeps its width at rates of 0 and 1."""
    centre = rate + z * z / (2 * n)
    spread = z * math.sqrt(max(0.0, rate * (1 - rate)) / n + z * z / (4 * n * n))
    scale = 1 + z * z / n
    low = 0.0 if rate <= 0 else (centre - spread) / scale
    return low, 1.0 if rate >= 1 else (centre + spread) / scale


def weighted_mean(values: Sequence[float], weights: Sequence[float]) -> float:
    return math.fsum(map(operator.mul, values, weights)) / math.fsum(weights)


def mean_interval(
    values: Sequence[float], weights: Sequence[float], low: float | None, high: float | None
) -> Interval:
    """An interval for the weighted mean of independent values that lie from `low` to `high`."""
    total, mean = math.fsum(weights), weighted_mean(values, weights)
    n = total**2 / math.fsum(weight**2 for weight in weights)  # Kish's effective sample size
    pairs = zip(values, weights, strict=True)
    squares = (
        math.fsum((weight * (value - mean)) ** 2 for value, weight in pairs) * (n / total) ** 2
    )
    if low is not None and high is not None:
        # Wilson's interval, for as many trials as make a rate vary as little as these values do.
        # One imagined value at each bound keeps a few equal values from looking certain.
        rate, variance = (mean - low) / (high - low), (squares / (high - low) ** 2 + 0.5) / (n + 2)
        shrunk = (n * rate + 1) / (n + 2)
        two_valued = all(value in (low, high) for value in values)
        trials = n if two_valued else n * max(1.0, shrunk * (1 - shrunk) / variance)
        bottom, top = wilson(rate, trials)
        return low + bottom * (high - low), low + top * (high - low)
    if n < 1.5:
        return low, high
    from scipy.special import stdtrit  # slow to import, and most runs have only rates

    spread = float(stdtrit(n - 1, 0.975)) * math.sqrt(squares / (n - 1) / n)
    return (
        mean - spread if low is None else max(low, mean - spread),
        mean + spread if high is None else min(high, mean + spread),
    )


def macro_interval(rate: float, counts: Sequence[int]) -> tuple[float, float]:
    """For the unweighted mean of tasks' rates: Wilson's, at Kish's effective sample size."""
    return wilson(rate, len(counts) ** 2 / math.fsum(1 / count for count in counts))
