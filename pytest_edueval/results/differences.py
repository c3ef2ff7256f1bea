"""How a metric differs between two runs of the same items."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from pytest_edueval.core.metrics import ACCURACY, MACRO_ACCURACY, Metric
from pytest_edueval.core.outline import Scope
from pytest_edueval.results.counts import COUNTED
from pytest_edueval.results.intervals import (
    LEVEL,
    Interval,
    change_interval,
    interval_of_sum,
    mcnemar,
    mean_interval,
    open_change_interval,
    weighted_mean,
)
from pytest_edueval.results.means import TRANSFORMS, observe
from pytest_edueval.results.tallies import ItemScore, Tally, TaskName
from pytest_edueval.results.terms import Term, metric_of, terms_of

if TYPE_CHECKING:
    from pytest_edueval.results.bootstrap import Resamples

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
        """How much higher the metric is in `b`."""
        return self.b - self.a


@dataclass(frozen=True)
class Ratio:
    """A metric in run `b` over the same in run `a`, and the ends of a paired interval for that."""

    value: float
    low: float | None
    high: float | None


def pair_tallies(a: Mapping[TaskName, Tally], b: Mapping[TaskName, Tally]) -> Pairs:
    """The items that have the same id in both."""
    pairs = {}
    for task in (task for task in b if task in a):
        earlier = {item.id: item for item in a[task].items}
        pairs[task] = [(earlier[item.id], item) for item in b[task].items if item.id in earlier]
    return pairs


def difference(
    scopes: Mapping[str, Scope], scope: Scope, name: str, pairs: Pairs, level: float = LEVEL
) -> Difference | None:
    """None if no item of the scope has this metric in both runs, or if it is `custom`."""
    terms = _paired_terms(scopes, scope, name, pairs)
    if not terms:
        return None
    metric = metric_of(scope, name)
    ends = _interval(metric, terms, 1.0, level)
    found = Difference(*_totals(terms), *ends, sum(len(term.units) for term in terms))
    return _with_flips(found, terms[0]) if terms[0].scope is scope else found


def ratio(
    scopes: Mapping[str, Scope], scope: Scope, name: str, pairs: Pairs, level: float = LEVEL
) -> Ratio | None:
    """None where `difference` is, and unless the metric is above 0 in run `a`."""
    terms = _paired_terms(scopes, scope, name, pairs)
    a, b = _totals(terms)
    if a <= 0:
        return None
    low, high = _interval(metric_of(scope, name), terms, b / a, level)
    if low is None or high is None:
        return Ratio(b / a, None, None)
    if [term.metric.aggregate for term in terms] == ["perplexity"]:
        # The noise is in the mean log-likelihood, so the interval is even on a logarithmic scale.
        factor = TRANSFORMS["perplexity"].of((high - low) / 2 / b)
        return Ratio(b / a, b / a / factor, b / a * factor)
    return Ratio(b / a, max(1 + low / a, 0.0 if b >= 0 else -math.inf), 1 + high / a)


class _PairedTerm:
    """One term of a metric, over the items that have it in both runs."""

    def __init__(self, term: Term, pairs: Pairs) -> None:
        self._term, self._pairs = term, pairs
        self.scope, self.metric, self.share = term.scope, term.metric, term.share
        self.before: list[ItemScore] = []
        self.after: list[ItemScore] = []
        self.units: list[Hashable] = []
        """Each item's cluster, or else the item: what is independent of the rest."""
        for task in term.scope.tasks:
            own = _having(term, pairs.get(task, ()))
            self.before += [a for a, _ in own]
            self.after += [b for _, b in own]
            self.units += [b.cluster or (task, b.id) for _, b in own]

    def by_sections(self) -> "_PairedTerm":
        """The same over the parts of its items, where both runs cut an item into as many."""
        if not any(item.has_sections for item in self.after):
            return self
        pairs: dict[TaskName, list[tuple[ItemScore, ItemScore]]] = defaultdict(list)
        for task in self.scope.tasks:
            for a, b in self._pairs.get(task, ()):
                old, new = a.sections(self.metric), b.sections(self.metric)
                pairs[task] += zip(old, new, strict=True) if len(old) == len(new) else [(a, b)]
        finer = _PairedTerm(self._term, pairs)
        return finer if finer.units else self

    @cached_property
    def resamples(self) -> "Resamples":
        """For a function of summed counts."""
        from pytest_edueval.results.bootstrap import Resamples  # NumPy is slow to import

        return Resamples(self.metric, self.before, self.after)

    @cached_property
    def linear(self) -> tuple[list[float], list[float], list[float]]:
        """For a mean or its transform: weights, and each run's values whose mean is the metric."""
        old, new = observe(self.metric, self.before), observe(self.metric, self.after)
        weights = [(first + second) / 2 for first, second in zip(old[1], new[1], strict=True)]
        return weights, _linear(self.metric, *old, weights), _linear(self.metric, *new, weights)

    @cached_property
    def values(self) -> list[float]:
        """The metric in each run."""
        if self.metric.aggregate in COUNTED:
            return self.resamples.values
        weights, before, after = self.linear
        return [weighted_mean(before, weights), weighted_mean(after, weights)]


def _having(
    term: Term, pairs: Sequence[tuple[ItemScore, ItemScore]]
) -> list[tuple[ItemScore, ItemScore]]:
    metric, facet = term.metric, term.scope.facet
    having = [(a, b) for a, b in pairs if a.has(metric) and b.has(metric)]
    if facet:
        having = [(a, b) for a, b in having if facet in b.facets]
    if metric.aggregate in TRANSFORMS and (metric.weight or metric.uses_stats):
        having = [pair for pair in having if min(observe(metric, pair)[1]) > 0]
    return having


def _paired_terms(
    scopes: Mapping[str, Scope], scope: Scope, name: str, pairs: Pairs
) -> list[_PairedTerm]:
    if metric_of(scope, name).aggregate == "custom":
        return []
    if name in scope.averages or name == MACRO_ACCURACY.name:
        terms = terms_of(scopes, scope, name, lambda term: len(_PairedTerm(term, pairs).units))
    else:
        terms = [Term(scope, metric_of(scope, name))]
    paired = [_PairedTerm(term, pairs) for term in terms]
    custom = any(term.metric.aggregate == "custom" for term in terms)
    return [] if custom else [term for term in paired if term.units]


def _totals(terms: Sequence[_PairedTerm]) -> tuple[float, float]:
    a, b = (math.fsum(term.share * term.values[run] for term in terms) for run in (0, 1))
    return a, b


def _linear(
    metric: Metric, values: list[float], own: list[float], weights: list[float]
) -> list[float]:
    """Values whose mean under `weights` is the metric, and varies as it does.

    For a plain mean they are the items' own. Otherwise this is the delta method.
    """
    if own != weights:
        mean, scale = weighted_mean(values, own), math.fsum(weights) / math.fsum(own)
        rows = zip(values, own, weights, strict=True)
        values = [mean + (value - mean) * scale * mine / shared for value, mine, shared in rows]
    if metric.aggregate == "mean":
        return values
    transform, mean = TRANSFORMS[metric.aggregate], max(0.0, weighted_mean(values, weights))
    whole, slope = transform.of(mean), transform.slope(mean)
    return [whole + slope * (value - mean) for value in values]


def _interval(metric: Metric, terms: Sequence[_PairedTerm], scale: float, level: float) -> Interval:
    """An interval around b - a, as wide as the noise in b - scale·a.

    A scale of 1 gives that of the difference. A scale of b/a gives that of the ratio, times a.
    """
    if all(term.metric.aggregate in TRANSFORMS for term in terms):
        finer = [term.by_sections() for term in terms]
        low, high = _mean_interval(metric, finer, scale, level)
        if finer == terms or low is None or high is None:
            return low, high
        (a, b), (finer_a, finer_b) = _totals(terms), _totals(finer)
        shift = (b - a) - (finer_b - finer_a)  # 0 if the sections add up to their items
        return low + shift, high + shift
    parts = []
    for term in terms:
        if term.metric.aggregate in COUNTED:
            ends: Interval = term.resamples.change_interval(scale, level)
        else:
            ends = _mean_interval(term.metric, [term], scale, level)
        parts.append((term.values[1] - term.values[0], *ends))
    a, b = _totals(terms)
    return interval_of_sum(b - a, [term.share for term in terms], parts)


def _mean_interval(
    metric: Metric, terms: Sequence[_PairedTerm], scale: float, level: float
) -> Interval:
    totals: dict[Hashable, float] = defaultdict(float)
    sums: dict[Hashable, float] = defaultdict(float)
    seen: list[float] = []
    changed = set()
    for term in terms:
        shares, before, after = term.linear
        seen += (min(before), max(before), min(after), max(after))
        per_weight, mean = term.share / math.fsum(shares), term.values[0]
        for unit, share, old, new in zip(term.units, shares, before, after, strict=True):
            totals[unit] += per_weight * share
            sums[unit] += per_weight * share * (new - old - (scale - 1) * (old - mean))
            if new != old:
                changed.add(unit)
    changes, weights = [sums[unit] / total for unit, total in totals.items()], [*totals.values()]
    reach = max(max(seen) - min(seen), *map(abs, changes))
    if metric.uses_stats:  # likelihoods all move together, so no rare change is to be feared
        return mean_interval(changes, weights, None, None, level)
    if metric.low is None or metric.high is None or metric.root_mean_square:
        return open_change_interval(changes, weights, reach, len(changed), level)
    return change_interval(changes, weights, max(reach, metric.high - metric.low), level)


def _with_flips(found: Difference, term: _PairedTerm) -> Difference:
    metric = term.metric
    if metric.aggregate != "mean" or metric.weight or not metric.is_rate:
        return found
    _, before, after = term.linear
    if metric.name != ACCURACY.name and not {*before, *after} <= {0, 1}:
        return found
    sign = 1 if metric.better == "higher" else -1
    rows = zip(term.units, before, after, strict=True)
    gains = [(unit, sign * (new - old)) for unit, old, new in rows if new != old]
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
