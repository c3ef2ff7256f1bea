"""From records to the scores of every scope."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pytest_edueval.core.metrics import ACCURACY, MACRO_ACCURACY, Metric, over_samples
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key, Outcome, Record
from pytest_edueval.results.intervals import LEVEL, mean_interval, weighted_mean
from pytest_edueval.results.terms import metric_of

TaskName = tuple[str, str]


@dataclass(frozen=True)
class Estimate:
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

    @property
    def selected(self) -> int:
        return self.n + self.errors + self.skipped + self.unfinished

    @property
    def complete(self) -> bool:
        return self.n == self.total


@dataclass(frozen=True, slots=True)
class ItemScore:
    """What one item adds to each metric: the mean over its samples."""

    id: str
    values: Mapping[str, float]
    cluster: str | None
    facets: tuple[str, ...]


@dataclass
class Tally:
    """One task's selected items: those with a score, and counts of the others."""

    items: list[ItemScore] = field(default_factory=list)
    lost: Counter[str] = field(default_factory=Counter)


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
    scores = {
        name: _score(scope, parts, tallies, level)
        for name, scope in scopes.items()
        if (parts := tallies_in(scope, tallies))
    }
    for name, own in list(scores.items()):
        averages = {each: _average(scopes, name, each, scores) for each in scopes[name].averages}
        if found := {each: estimate for each, estimate in averages.items() if estimate}:
            scores[name] = replace(own, metrics=found | dict(own.metrics))
    return scores


def tally_tasks(
    scopes: Mapping[str, Scope],
    selected: Iterable[Key],
    records: Mapping[Key, Record],
    skipped: Collection[Key] = (),
) -> dict[TaskName, Tally]:
    samples: dict[tuple[str, str, str], list[Key]] = defaultdict(list)
    for key in selected:
        samples[key.benchmark, key.task, key.id].append(key)
    tallies: dict[TaskName, Tally] = defaultdict(Tally)
    tasks = {name: task for scope in scopes.values() for name, task in scope.tasks.items()}
    graded = {name for name, task in tasks.items() if task.graded}
    for (benchmark, task, id_), keys in samples.items():
        tally = tallies[benchmark, task]
        done = [records[key] for key in keys if key in records]
        if any(record.outcome is Outcome.ERROR for record in done):
            tally.lost["errors"] += 1
        elif len(done) < len(keys):
            ended = all(key in records or key in skipped for key in keys)
            tally.lost["skipped" if ended else "unfinished"] += 1
        else:
            values = item_values(done, (benchmark, task) in graded)
            cluster = done[0].cluster and f"{benchmark}/{done[0].cluster}"
            tally.items.append(ItemScore(id_, values, cluster, done[0].facets))
    return dict(tallies)


def tallies_in(scope: Scope, tallies: Mapping[TaskName, Tally]) -> dict[TaskName, Tally]:
    """A scope's share of the tallies. Any lost item of a task might be a breakdown's."""
    parts = {task: tallies[task] for task in scope.tasks if task in tallies}
    if scope.facet is None:
        return parts
    parts = {
        task: Tally([item for item in tally.items if scope.facet in item.facets], tally.lost)
        for task, tally in parts.items()
    }
    return parts if any(tally.items for tally in parts.values()) else {}


def repeats_a_member(scope: Scope, scored: Collection[str]) -> bool:
    """Whether it is a family of which one benchmark ran, and so has nothing of its own to say."""
    members = {benchmark for benchmark, _ in scope.tasks if benchmark in scored}
    return scope.kind == "family" and len(members) == 1


def item_values(samples: Sequence[Record], graded: bool) -> dict[str, float]:
    each = [_values(record, graded) for record in samples]
    if len(each) == 1:
        return each[0]
    names = dict.fromkeys(name for values in each for name in values)
    means = {name: _mean([values[name] for values in each if name in values]) for name in names}
    if graded:
        return means
    right = [record for record in samples if record.outcome is Outcome.RIGHT]
    ordered = sorted(samples, key=lambda record: record.key.sample)
    # A tie goes to the answer that was given first.
    votes = Counter(record.answer for record in ordered if record.answer).most_common(1)
    agreed = any(record.answer == answer for record in right for answer, _ in votes)
    any_right, majority = over_samples(len(samples))
    return means | {any_right.name: float(bool(right)), majority.name: float(agreed)}


def estimate(metric: Metric, items: Iterable[ItemScore], level: float = LEVEL) -> Estimate | None:
    """A metric over the items that have it."""
    having = [item for item in items if metric.name in item.values]
    weight = metric.weight
    weights = [item.values.get(weight, 1.0) for item in having] if weight else [1.0] * len(having)
    return _weighted(metric, having, weights, level)


def _weighted(
    metric: Metric, items: Sequence[ItemScore], weights: Sequence[float], level: float
) -> Estimate | None:
    power = 2 if metric.root_mean_square else 1
    values = [item.values[metric.name] ** power for item in items]
    if any(item.cluster for item in items) or min(weights, default=1) <= 0:
        values, weights = _by_cluster(items, values, weights)
    if not values:
        return None
    mean, n = weighted_mean(values, weights), len(items)
    if not metric.root_mean_square:
        return Estimate(mean, *mean_interval(values, weights, metric.low, metric.high, level), n)
    low, high = mean_interval(values, weights, 0.0, None, level)
    return Estimate(math.sqrt(mean), low and math.sqrt(low), high and math.sqrt(high), n)


def _by_cluster(
    items: Sequence[ItemScore], values: Sequence[float], weights: Sequence[float]
) -> tuple[list[float], list[float]]:
    """A cluster counts as one observation, with the weight of all its items."""
    sums: dict[Hashable, float] = defaultdict(float)
    totals: dict[Hashable, float] = defaultdict(float)
    for place, (item, value, weight) in enumerate(zip(items, values, weights, strict=True)):
        if weight > 0:
            sums[item.cluster or place] += weight * value
            totals[item.cluster or place] += weight
    return [sums[unit] / total for unit, total in totals.items()], list(totals.values())


def _macro(tasks: Sequence[Tally], level: float) -> Estimate | None:
    """Each task weighs the same, so an item weighs the less the larger its task is."""
    weights = [1 / len(task.items) for task in tasks for _ in task.items]
    return _weighted(ACCURACY, [item for task in tasks for item in task.items], weights, level)


def _values(record: Record, graded: bool) -> dict[str, float]:
    outcome = record.outcome
    return {
        **({} if graded else {"accuracy": float(outcome is Outcome.RIGHT)}),
        "no_answer": float(outcome is Outcome.NO_ANSWER),
        "cut_off": float(outcome is Outcome.CUT_OFF),
        **record.scores,
    }


def _score(
    scope: Scope,
    parts: Mapping[TaskName, Tally],
    everything: Mapping[TaskName, Tally],
    level: float,
) -> ScopeScores:
    items = [item for part in parts.values() for item in part.items]
    recorded = {
        task: dict.fromkeys(name for item in part.items for name in item.values)
        for task, part in parts.items()
    }
    weights = {metric.weight for metric in scope.metrics.values()} - scope.metrics.keys()
    estimates = {}
    for name in dict.fromkeys(name for names in recorded.values() for name in names):
        metric = metric_of(scope, name)
        if name in weights or (found := estimate(metric, items, level)) is None:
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
    """The parts are independent, so their distances to each bound add in quadrature (MOVER)."""
    if scope not in scores:
        return None
    if (average := scopes[scope].averages.get(name)) is None:
        return scores[scope].metrics.get(name)
    found = ((part, _average(scopes, part, metric, scores)) for part, metric in average.parts)
    ran = [(scores[part], estimate) for part, estimate in found if estimate]
    if not ran:
        return None
    parts = [part for _, part in ran]
    value = _mean([part.value for part in parts])
    below = math.hypot(*(part.value - (part.low or 0.0) for part in parts))
    above = math.hypot(*((1.0 if p.high is None else p.high) - p.value for p in parts))
    return Estimate(
        value,
        value - below / len(parts),
        value + above / len(parts),
        sum(part.n for part in parts),
        sum(part.lacking for part in parts),
        (sum(scope.complete for scope, _ in ran), len(ran), len(average.parts)),
    )


def _mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)
