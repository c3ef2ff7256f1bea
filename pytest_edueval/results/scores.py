"""From records to the scores of every scope."""

import math
from collections import Counter
from collections.abc import (
    Collection,
    ItemsView,
    Iterable,
    Iterator,
    KeysView,
    Mapping,
    Sequence,
    ValuesView,
)
from dataclasses import dataclass, replace

from pytest_edueval.core.metrics import ACCURACY, MACRO_ACCURACY, Metric
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key, Record
from pytest_edueval.results.counts import COUNTED
from pytest_edueval.results.intervals import LEVEL, interval_of_sum
from pytest_edueval.results.means import mean_with_interval, observe
from pytest_edueval.results.tallies import ItemScore as ItemScore
from pytest_edueval.results.tallies import Tally as Tally
from pytest_edueval.results.tallies import TaskName as TaskName
from pytest_edueval.results.tallies import tallies_in
from pytest_edueval.results.tallies import tally_tasks as tally_tasks
from pytest_edueval.results.terms import helper_scores, metric_of


@dataclass(frozen=True)
class Estimate:
    """A metric over `n` items, and the ends of its interval where it has any."""

    value: float
    low: float | None
    high: float | None
    n: int
    lacking: int = 0
    """Finished items that should have recorded this metric, and did not."""
    parts: tuple[int, int, int] | None = None
    """Of an average: how many parts ran in full, how many ran at all, and how many it has."""
    estimated: bool = False
    """It stands for items that did not run, too."""
    lower_bound: bool = False
    """The true value is no lower, and may be any amount higher."""


@dataclass(frozen=True)
class ScopeScores:
    """A scope's metrics, by name, and what became of its selected items."""

    metrics: Mapping[str, Estimate]
    n: int
    """Items that have a score."""
    total: int | None
    """Items in the whole scope, selected or not, if that is known."""
    errors: int = 0
    skipped: int = 0
    unfinished: int = 0

    def __getitem__(self, metric: str) -> Estimate:
        return self.metrics[metric]

    def __iter__(self) -> Iterator[str]:
        return iter(self.metrics)

    def __contains__(self, metric: object) -> bool:
        return metric in self.metrics

    def keys(self) -> KeysView[str]:
        """The names of its metrics."""
        return self.metrics.keys()

    def values(self) -> ValuesView[Estimate]:
        """Their estimates."""
        return self.metrics.values()

    def items(self) -> ItemsView[str, Estimate]:
        """Each metric's name and estimate."""
        return self.metrics.items()

    @property
    def selected(self) -> int:
        """How many items were selected, with a score or not."""
        return self.n + self.errors + self.skipped + self.unfinished

    @property
    def complete(self) -> bool:
        """Whether every item of the scope has a score."""
        return self.n == self.total


def score_scopes(
    scopes: Mapping[str, Scope],
    selected: Iterable[Key],
    records: Mapping[Key, Record],
    skipped: Collection[Key] = (),
) -> dict[str, ScopeScores]:
    """The scores of each scope that has a selected item."""
    return score_tallies(scopes, tally_tasks(scopes, selected, records, skipped))


def score_tallies(
    scopes: Mapping[str, Scope], tallies: Mapping[TaskName, Tally], level: float = LEVEL
) -> dict[str, ScopeScores]:
    """The scores of each scope that has a tally, with intervals at a two-sided `level`."""
    scores = {
        name: _score(scope, parts, tallies, level)
        for name, scope in scopes.items()
        if (parts := tallies_in(scope, tallies))
    }
    for name, own in list(scores.items()):
        averages = {each: _average(scopes, name, each, scores) for each in scopes[name].averages}
        found = {each: estimate for each, estimate in averages.items() if estimate}
        if found:
            others = {each: value for each, value in own.metrics.items() if each not in found}
            scores[name] = replace(own, metrics=found | others)
    return scores


def repeats_a_member(scope: Scope, scored: Collection[str]) -> bool:
    """Whether it is a family of which one benchmark ran, and so has nothing of its own to say."""
    if scope.kind != "family":
        return False
    return len({benchmark for benchmark, _ in scope.tasks if benchmark in scored}) == 1


def estimate(metric: Metric, items: Iterable[ItemScore], level: float = LEVEL) -> Estimate | None:
    """A metric over the items that have it. None if none has, or if its aggregate is `custom`."""
    having = [item for item in items if item.has(metric)]
    if not having or metric.aggregate == "custom":
        return None
    if metric.aggregate in COUNTED:
        from pytest_edueval.results.bootstrap import Resamples  # NumPy is slow to import

        resamples = Resamples(metric, having)
        return Estimate(resamples.values[0], *resamples.interval(level), len(having))
    found = _weighted(metric, having, *observe(metric, having), level)
    if found and any(item.has_sections for item in having):
        found = _with_interval_of_sections(found, metric, having, level)
    flag = metric.lower_bound_if
    if found and flag and any(item.values.get(flag) for item in having):
        return replace(found, high=None, lower_bound=True)
    return found


def _with_interval_of_sections(
    whole: Estimate, metric: Metric, items: Sequence[ItemScore], level: float
) -> Estimate:
    sections = [section for item in items for section in item.sections(metric)]
    found = _weighted(metric, sections, *observe(metric, sections), level)
    if found is None or found.low is None or found.high is None:
        return whole
    return replace(whole, low=min(found.low, whole.value), high=max(found.high, whole.value))


def _weighted(
    metric: Metric,
    items: Sequence[ItemScore],
    values: Sequence[float],
    weights: Sequence[float],
    level: float,
) -> Estimate | None:
    found = mean_with_interval(metric, [item.cluster for item in items], values, weights, level)
    return Estimate(*found, len(items)) if found else None


def _macro(tasks: Sequence[Tally], level: float) -> Estimate | None:
    """Each task weighs the same, so an item weighs the less the larger its task is."""
    items = [item for task in tasks for item in task.items]
    weights = [1 / len(task.items) for task in tasks for _ in task.items]
    return _weighted(ACCURACY, items, [i.values[ACCURACY.name] for i in items], weights, level)


def _custom(metric: Metric, scope: Scope, parts: Mapping[TaskName, Tally]) -> Estimate | None:
    """A task's function says nothing of several tasks together, or of a breakdown."""
    owners = [name for name, task in scope.tasks.items() if metric in task.metrics]
    if len(owners) != 1 or owners[0] not in parts or metric.name not in parts[owners[0]].custom:
        return None
    tally = parts[owners[0]]
    return Estimate(tally.custom[metric.name], None, None, sum(i.has(metric) for i in tally.items))


def _score(
    scope: Scope,
    parts: Mapping[TaskName, Tally],
    everything: Mapping[TaskName, Tally],
    level: float,
) -> ScopeScores:
    items = [item for part in parts.values() for item in part.items]
    recorded = {
        task: dict.fromkeys(name for item in part.items for name in item.names)
        for task, part in parts.items()
    }
    left_out = helper_scores(scope) | (scope.averages.keys() - {ACCURACY.name})
    estimates = {}
    for name in dict.fromkeys(name for names in recorded.values() for name in names):
        if name in left_out:
            continue
        metric = metric_of(scope, name)
        custom = metric.aggregate == "custom"
        found = _custom(metric, scope, parts) if custom else estimate(metric, items, level)
        if found is None:
            continue
        owing = (t for t in parts if name in recorded[t] or metric in scope.tasks[t].metrics)
        owed = sum(len(parts[task].items) for task in owing)
        estimates[name] = replace(found, lacking=0 if metric.optional else owed - found.n)
        if name == ACCURACY.name:
            tasks = [parts[task] for task in parts if name in recorded[task]]
            macro = _macro(tasks, level) if len(tasks) > 1 else None
            estimates[MACRO_ACCURACY.name] = macro or found
    total = scope.size
    if scope.facet:  # its size is known only once its whole benchmark has been seen
        seen = {task: len(everything[task].items) for task in parts}
        whole = all(task.size == seen.get(name, 0) for name, task in scope.tasks.items())
        total = len(items) if whole else None
    lost = sum((part.lost for part in parts.values()), Counter[str]())
    return ScopeScores(estimates, len(items), total, **lost)


def _average(
    scopes: Mapping[str, Scope], scope: str, name: str, scores: Mapping[str, ScopeScores]
) -> Estimate | None:
    if scope not in scores:
        return None
    average = scopes[scope].averages.get(name)
    if average is None:
        return scores[scope].metrics.get(name)
    found = ((part, _average(scopes, part, metric, scores)) for part, metric in average.parts)
    ran = [(scores[part], estimate) for part, estimate in found if estimate]
    if not ran:
        return None
    parts = [part for _, part in ran]
    weights = [part.n if average.by_size else 1 for part in parts]
    total = sum(weights)
    value = math.fsum(w * part.value for w, part in zip(weights, parts, strict=True)) / total
    shares = [weight / total for weight in weights]
    return Estimate(
        value,
        *interval_of_sum(value, shares, [(part.value, part.low, part.high) for part in parts]),
        sum(part.n for part in parts),
        sum(part.lacking for part in parts),
        (sum(scope.complete for scope, _ in ran), len(ran), len(average.parts)),
    )
