"""How a metric differs between two runs of the same items."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_edueval.core.metrics import ACCURACY, Metric
from pytest_edueval.core.outline import Scope
from pytest_edueval.results.intervals import (
    LEVEL,
    Interval,
    change_interval,
    mcnemar,
    open_change_interval,
    weighted_mean,
)
from pytest_edueval.results.scores import ItemScore, Tally, TaskName
from pytest_edueval.results.terms import Term, metric_of, terms_of

Pairs = Mapping[TaskName, Sequence[tuple[ItemScore, ItemScore]]]
"""Each task's items, as the first run and the second scored them."""


@dataclass(frozen=True)
class Difference:
    """A metric in runs `a` and `b`, over the `n` items that have it in both."""

    a: float
    b: float
    low: float | None
    high: float | None
    """The ends of a paired interval for `b - a`."""
    n: int
    newly_wrong: int | None = None
    newly_right: int | None = None
    """Items that got worse, and better. They and the p-values are None unless items can flip."""
    p_worse: float | None = None
    """McNemar's exact one-sided p-value, small when `b` is worse."""
    p_two_sided: float | None = None

    @property
    def difference(self) -> float:
        return self.b - self.a


@dataclass(frozen=True, slots=True)
class _Pair:
    unit: Hashable
    """Its cluster, or else the item: what is independent of the rest."""
    a: ItemScore
    b: ItemScore


def pair_tallies(a: Mapping[TaskName, Tally], b: Mapping[TaskName, Tally]) -> Pairs:
    pairs = {}
    for task in (task for task in b if task in a):
        earlier = {item.id: item for item in a[task].items}
        pairs[task] = [(earlier[item.id], item) for item in b[task].items if item.id in earlier]
    return pairs


def difference(
    scopes: Mapping[str, Scope], scope: Scope, name: str, pairs: Pairs, level: float = LEVEL
) -> Difference | None:
    """None if no item of the scope has this metric in both runs."""
    terms = terms_of(scopes, scope, name, lambda term: any(_pairs_in(term, pairs)))
    if not terms:
        return None
    a = b = 0.0
    seen: list[float] = []
    weights: dict[Hashable, float] = defaultdict(float)
    sums: dict[Hashable, float] = defaultdict(float)
    members = [list(_pairs_in(term, pairs)) for term in terms]
    for term, own in zip(terms, members, strict=True):
        shares = _shares(term.metric, own)
        before = _linear(term.metric, [pair.a for pair in own], shares)
        after = _linear(term.metric, [pair.b for pair in own], shares)
        a += term.share * weighted_mean(before, shares)
        b += term.share * weighted_mean(after, shares)
        seen += (min(before), max(before), min(after), max(after))
        scale = term.share / math.fsum(shares)
        for pair, share, old, new in zip(own, shares, before, after, strict=True):
            weights[pair.unit] += scale * share
            sums[pair.unit] += scale * share * (new - old)
    metric = metric_of(scope, name)
    changes = [sums[unit] / weight for unit, weight in weights.items()]
    ends = _interval(metric, changes, list(weights.values()), max(seen) - min(seen), level)
    found = Difference(a, b, *ends, sum(map(len, members)))
    return _with_flips(found, metric, members[0]) if terms[0].metric is metric else found


def _pairs_in(term: Term, pairs: Pairs) -> Iterator[_Pair]:
    name, weight, facet = term.metric.name, term.metric.weight, term.scope.facet
    for task in term.scope.tasks:
        for a, b in pairs.get(task, ()):
            if name not in a.values or name not in b.values or (facet and facet not in b.facets):
                continue
            if not weight or min(a.values.get(weight, 1), b.values.get(weight, 1)) > 0:
                yield _Pair(b.cluster or (task, b.id), a, b)


def _shares(metric: Metric, pairs: Sequence[_Pair]) -> list[float]:
    if (weight := metric.weight) is None:
        return [1.0] * len(pairs)
    return [(p.a.values.get(weight, 1.0) + p.b.values.get(weight, 1.0)) / 2 for p in pairs]


def _linear(metric: Metric, items: Sequence[ItemScore], shares: Sequence[float]) -> list[float]:
    """Values whose mean, weighted by `shares`, is the metric and varies as it does.

    For a plain mean they are the items' own. Otherwise this is the delta method.
    """
    values = [item.values[metric.name] for item in items]
    if metric.root_mean_square:
        values = [value**2 for value in values]
    own = [item.values.get(metric.weight, 1.0) for item in items] if metric.weight else shares
    if own != shares:
        mean, scale = weighted_mean(values, own), math.fsum(shares) / math.fsum(own)
        rows = zip(values, own, shares, strict=True)
        values = [mean + (value - mean) * scale * weight / share for value, weight, share in rows]
    if metric.root_mean_square and (root := math.sqrt(max(0.0, weighted_mean(values, shares)))):
        values = [(value / root + root) / 2 for value in values]
    return values


def _interval(
    metric: Metric, changes: Sequence[float], weights: Sequence[float], seen: float, level: float
) -> Interval:
    if metric.low is None or metric.high is None or metric.root_mean_square:
        return open_change_interval(changes, weights, seen, level)
    return change_interval(changes, weights, max(seen, metric.high - metric.low), level)


def _with_flips(found: Difference, metric: Metric, pairs: Sequence[_Pair]) -> Difference:
    name, sign = metric.name, 1 if metric.better == "higher" else -1
    values = {item.values[name] for pair in pairs for item in (pair.a, pair.b)}
    binary = metric.is_rate and not metric.weight and values <= {0, 1}
    if not binary and name != ACCURACY.name:
        return found
    gains = [
        (p.unit, gain) for p in pairs if (gain := sign * (p.b.values[name] - p.a.values[name]))
    ]
    # Flips within a cluster are not independent, so each cluster has one vote in the test.
    net: dict[Hashable, float] = defaultdict(float)
    for unit, gain in gains:
        net[unit] += gain
    votes = [round(gain, 9) for gain in net.values()]
    p_worse, p_two_sided = mcnemar(sum(v < 0 for v in votes), sum(v > 0 for v in votes))
    wrong = sum(gain < 0 for _, gain in gains)
    return replace(
        found,
        newly_wrong=wrong,
        newly_right=len(gains) - wrong,
        p_worse=p_worse,
        p_two_sided=p_two_sided,
    )
