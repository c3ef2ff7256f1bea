"""Intervals for means and for paired differences. `level` is always two-sided."""

import math
import operator
from collections.abc import Sequence
from statistics import NormalDist

Interval = tuple[float | None, float | None]
Z95 = NormalDist().inv_cdf(0.975)
LEVEL = 0.95
# A run that may stop after any of 25 rounds keeps 95% if each look is given a 25th of the 5%.
LEVEL_AFTER_A_STOP = 1 - (1 - LEVEL) / 25
ENOUGH_CHANGES = 30
"""With fewer changed items than this, their spread says too little about the unseen ones."""


def wilson(rate: float, n: float, z: float = Z95) -> tuple[float, float]:
    """Wilson's score interval, which keeps its width at rates of 0 and 1."""
    centre = rate + z * z / (2 * n)
    spread = z * math.sqrt(max(0.0, rate * (1 - rate)) / n + z * z / (4 * n * n))
    scale = 1 + z * z / n
    low = 0.0 if rate <= 0 else (centre - spread) / scale
    return low, 1.0 if rate >= 1 else (centre + spread) / scale


def weighted_mean(values: Sequence[float], weights: Sequence[float]) -> float:
    """The weights must not all be 0."""
    return math.fsum(map(operator.mul, values, weights)) / math.fsum(weights)


def mean_interval(
    values: Sequence[float],
    weights: Sequence[float],
    low: float | None,
    high: float | None,
    level: float = LEVEL,
) -> Interval:
    """An interval for the weighted mean of independent values that lie from `low` to `high`."""
    mean, n, squares = _moments(values, weights)
    if low is not None and high is not None:
        # Wilson's interval, for as many trials as make a rate vary as little as these values do.
        # One imagined value at each bound keeps a few equal values from looking certain.
        rate, variance = (mean - low) / (high - low), (squares / (high - low) ** 2 + 0.5) / (n + 2)
        shrunk = (n * rate + 1) / (n + 2)
        two_valued = all(value in (low, high) for value in values)
        trials = n if two_valued else n * max(1.0, shrunk * (1 - shrunk) / variance)
        bottom, top = wilson(rate, trials, z_score(level))
        return low + bottom * (high - low), low + top * (high - low)
    if n < 1.5:
        return low, high
    spread = _student_spread(n, squares, level)
    return (
        mean - spread if low is None else max(low, mean - spread),
        mean + spread if high is None else min(high, mean + spread),
    )


def log_interval(
    values: Sequence[float],
    weights: Sequence[float],
    best: float,
    worst: float | None,
    level: float = LEVEL,
) -> Interval:
    """For the weighted mean of skewed values: its distance d from `best`, times exp(±t·SE/d)."""
    mean, n, squares = _moments(values, weights)
    if n < 1.5:
        return None, None
    distance = mean - best
    if not distance:
        return best, best
    factor = math.exp(min(_student_spread(n, squares, level) / abs(distance), 100))
    near, far = best + distance / factor, best + distance * factor
    if worst is not None and abs(far - best) > abs(worst - best):
        far = worst
    return min(near, far), max(near, far)


def interval_of_sum(
    value: float,
    shares: Sequence[float],
    parts: Sequence[tuple[float, float | None, float | None]],
) -> Interval:
    """For a weighted sum of independent parts, each a value and the ends of its interval.

    Their distances to each end add in quadrature (MOVER).
    """
    below, above = [], []
    for share, (own, low, high) in zip(shares, parts, strict=True):
        if low is None or high is None:
            return None, None
        below.append(share * (own - low))
        above.append(share * (high - own))
    return value - math.hypot(*below), value + math.hypot(*above)


def tango(gains: float, losses: float, n: float, z: float = Z95) -> tuple[float, float]:
    """Tango's score interval for a difference of paired rates, which holds with few flips.

    `gains` and `losses` are the shares of the `n` pairs that went up and that went down.
    """
    return -_tango_top(losses, gains, n, z), _tango_top(gains, losses, n, z)


def change_interval(
    changes: Sequence[float], weights: Sequence[float], reach: float, level: float = LEVEL
) -> tuple[float, float]:
    """For the weighted mean of independent changes, none larger than `reach` either way."""
    scaled = [change / reach for change in changes]
    mean, n, squares = _moments(scaled, weights)
    moved = weighted_mean([abs(change) for change in scaled], weights)
    # Tango's interval, for as many pairs as make whole flips vary as little as these changes do.
    # One imagined flip each way keeps a few small changes from looking certain.
    pairs = n * (n * (moved - mean**2) + 2) / (squares + 2)
    low, high = tango((moved + mean) / 2, (moved - mean) / 2, pairs, z_score(level))
    return low * reach, high * reach


def open_change_interval(
    changes: Sequence[float],
    weights: Sequence[float],
    seen: float,
    changed: int,
    level: float = LEVEL,
) -> Interval:
    """For a score without bounds, whose values were `seen` to span so much. So many `changed`."""
    low, high = mean_interval(changes, weights, None, None, level)
    if low is None or high is None or not seen or changed >= ENOUGH_CHANGES:
        return low, high
    # Student's interval shrinks to nothing when few items change.
    bottom, top = change_interval(changes, weights, seen, level)
    return min(low, bottom), max(high, top)


def mcnemar(worse: int, better: int) -> tuple[float, float]:
    """Exact p-values: one-sided, of at least this many flips for the worse, and two-sided."""
    return _coin_tail(worse, better), min(1.0, 2 * _coin_tail(*sorted((worse, better))[::-1]))


def _coin_tail(heads: int, tails: int) -> float:
    """The chance of at most `tails` tails in `heads + tails` tosses."""
    tosses, ways, total = heads + tails, 1, 1
    for count in range(tails):
        ways = ways * (tosses - count) // (count + 1)
        total += ways
    return total / (1 << tosses)


def _student_spread(n: float, squares: float, level: float) -> float:
    from scipy.special import stdtrit  # slow to import, and most runs have only rates

    return float(stdtrit(n - 1, (1 + level) / 2)) * math.sqrt(squares / (n - 1) / n)


def _tango_top(gains: float, losses: float, n: float, z: float) -> float:
    observed = gains - losses
    inside, outside = observed, 1.0
    for _ in range(48):
        trial = (inside + outside) / 2
        # The likeliest share of losses, were the difference `trial`, is a root of a quadratic.
        linear = (2 - observed) * trial - gains - losses
        root = math.sqrt(max(0.0, linear**2 + 8 * losses * trial * (1 - trial)))
        variance = (root - linear) / 2 + trial * (1 - trial)
        if n * (trial - observed) ** 2 <= z * z * variance:
            inside = trial
        else:
            outside = trial
    return outside


def _moments(values: Sequence[float], weights: Sequence[float]) -> tuple[float, float, float]:
    """The weighted mean, Kish's effective sample size, and the sum of squares at that size."""
    total, mean = math.fsum(weights), weighted_mean(values, weights)
    n = total**2 / math.fsum(map(operator.mul, weights, weights))
    pairs = zip(values, weights, strict=True)
    squares = math.fsum([(weight * (value - mean)) ** 2 for value, weight in pairs])
    return mean, n, squares * (n / total) ** 2


def z_score(level: float) -> float:
    """How many standard deviations each way hold this share of a normal distribution."""
    return NormalDist().inv_cdf((1 + level) / 2)
