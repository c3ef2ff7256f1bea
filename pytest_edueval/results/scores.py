"""From records to the scores of every scope."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pytest_edueval.core.metrics import Metric
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key, Outcome, Record
from pytest_edueval.results.intervals import macro_interval, mean_interval


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None
    high: float | None
    n: int
    lacking: int = 0
    """Finished items that should have recorded this metric, and did not."""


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


@dataclass
class _Tally:
    """One task. Each metric has one value for each item: the mean over that item's samples."""

    values: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    counts: Counter[str] = field(default_factory=Counter)


def score_scopes(
    scopes: Mapping[str, Scope],
    selected: Iterable[Key],
    records: Mapping[Key, Record],
    skipped: set[Key],
) -> dict[str, ScopeScores]:
    """The scores of each scope that has a selected item."""
    samples: dict[tuple[str, str, str], list[Key]] = defaultdict(list)
    for key in selected:
        samples[key.benchmark, key.task, key.id].append(key)
    tallies: dict[tuple[str, str], _Tally] = defaultdict(_Tally)
    tasks = {name: task for scope in scopes.values() for name, task in scope.tasks.items()}
    graded = {name for name, task in tasks.items() if task.graded}
    for (benchmark, task, _), keys in samples.items():
        tally = tallies[benchmark, task]
        done = [records[key] for key in keys if key in records]
        if any(record.outcome is Outcome.ERROR for record in done):
            tally.counts["errors"] += 1
        elif len(done) < len(keys):
            ended = all(key in records or key in skipped for key in keys)
            tally.counts["skipped" if ended else "unfinished"] += 1
        else:
            tally.counts["n"] += 1
            for name, value in item_values(done, (benchmark, task) in graded).items():
                tally.values[name].append(value)
    return {
        name: _score(scope, parts)
        for name, scope in scopes.items()
        if (parts := {task: tallies[task] for task in scope.tasks if task in tallies})
    }


def item_values(samples: Sequence[Record], graded: bool) -> dict[str, float]:
    """What one item adds to each metric."""
    each = [_values(record, graded) for record in samples]
    if len(each) == 1:
        return each[0]
    names = dict.fromkeys(name for values in each for name in values)
    return {name: _mean([values[name] for values in each if name in values]) for name in names}


def _values(record: Record, graded: bool) -> dict[str, float]:
    outcome = record.outcome
    return {
        **({} if graded else {"accuracy": float(outcome is Outcome.RIGHT)}),
        "no_answer": float(outcome is Outcome.NO_ANSWER),
        "cut_off": float(outcome is Outcome.CUT_OFF),
        **record.scores,
    }


def _score(scope: Scope, parts: Mapping[tuple[str, str], _Tally]) -> ScopeScores:
    declared = scope.metrics
    estimates = {}
    for name in dict.fromkeys(name for part in parts.values() for name in part.values):
        metric = declared.get(name) or Metric(name, low=None, high=None)
        by_task = [part.values[name] for part in parts.values() if name in part.values]
        values = [value for task in by_task for value in task]
        owed = sum(
            part.counts["n"]
            for task, part in parts.items()
            if name in part.values or metric in scope.tasks[task].metrics
        )
        lacking = 0 if metric.optional else owed - len(values)
        interval = mean_interval(values, metric.low, metric.high)
        estimates[name] = Estimate(_mean(values), *interval, len(values), lacking)
        if name == "accuracy":
            macro = _mean([_mean(task) for task in by_task])
            interval = macro_interval(macro, [len(task) for task in by_task])
            estimates["macro_accuracy"] = Estimate(macro, *interval, len(values))
    counts = sum((part.counts for part in parts.values()), Counter[str]())
    return ScopeScores(estimates, counts.pop("n", 0), scope.size, **counts)


def _mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)
