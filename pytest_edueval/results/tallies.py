"""From the records of samples to what each item adds to its task's metrics."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pytest_edueval.core.metrics import Metric, over_samples
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key, Outcome, Record

TaskName = tuple[str, str]
"""A benchmark, and one of its tasks."""


@dataclass(frozen=True, slots=True)
class ItemScore:
    """One finished item, over all its samples."""

    id: str
    values: Mapping[str, float]
    """The mean of each score."""
    cluster: str | None
    facets: tuple[str, ...]
    samples: Sequence[Record] = ()

    def has(self, metric: Metric) -> bool:
        """Whether it counts toward the metric."""
        if metric.uses_stats:
            return any(metric.name in sample.stats for sample in self.samples)
        return metric.name in self.values

    def stats(self, name: str) -> list[Any]:
        """Those of each sample that has any under this name."""
        return [sample.stats[name] for sample in self.samples if name in sample.stats]

    def sections(self, metric: Metric) -> list["ItemScore"]:
        """Its parts, if it has one sample and each part has the metric. Otherwise, itself."""
        records = self.samples[0].sections if len(self.samples) == 1 else ()
        parts = [
            ItemScore(f"{self.id}#{number}", each.scores, self.cluster, self.facets, (each,))
            for number, each in enumerate(records)
        ]
        return parts if parts and all(part.has(metric) for part in parts) else [self]

    @property
    def has_sections(self) -> bool:
        """Whether scores were recorded for its parts."""
        return any(sample.sections for sample in self.samples)

    @property
    def names(self) -> list[str]:
        """Those of its scores and of its stats."""
        return [*self.values, *(name for sample in self.samples for name in sample.stats)]


@dataclass
class Tally:
    """One task's selected items. `tally_tasks` makes it, and `aggregate_custom` may add to it."""

    items: list[ItemScore] = field(default_factory=list)
    """Those that have a score."""
    lost: Counter[str] = field(default_factory=Counter)
    """How many are `errors`, `skipped` and `unfinished`."""
    custom: dict[str, float] = field(default_factory=dict)
    """The value of each metric that the task's own function aggregates."""


def tally_tasks(
    scopes: Mapping[str, Scope],
    selected: Iterable[Key],
    records: Mapping[Key, Record],
    skipped: Collection[Key] = (),
) -> dict[TaskName, Tally]:
    """A tally of each task that has a selected item. An item counts only with all its samples."""
    samples: dict[tuple[str, str, str], list[Key]] = defaultdict(list)
    for key in selected:
        samples[key.item].append(key)
    tallies: dict[TaskName, Tally] = defaultdict(Tally)
    whole = (scope for scope in scopes.values() if scope.facet is None)
    tasks = {name: task for scope in whole for name, task in scope.tasks.items()}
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
            done.sort(key=lambda record: record.key.sample)
            values = item_values(done, (benchmark, task) in graded)
            cluster = f"{benchmark}/{done[0].cluster}" if done[0].cluster else None
            tally.items.append(ItemScore(id_, values, cluster, done[0].facets, done))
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


def item_values(samples: Sequence[Record], graded: bool) -> dict[str, float]:
    """An item's scores, with those that follow from the outcomes of its samples."""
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
    any_right, majority, *fewer = over_samples(len(samples))
    means |= {any_right.name: float(bool(right)), majority.name: float(agreed)}
    # The unbiased estimator of Chen et al. (2021): 1 - C(wrong, k) / C(samples, k).
    wrong, all_wrong = len(samples) - len(right), 1.0
    for drawn, metric in enumerate(fewer):
        all_wrong *= max(0, wrong - drawn) / (len(samples) - drawn)
        means.setdefault(metric.name, 1 - all_wrong)
    return means


def natural_order(id_: str) -> tuple[str, str]:
    """A sort key that puts `a-2` before `a-10`."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(12), id_), id_


def _values(record: Record, graded: bool) -> dict[str, float]:
    outcome = record.outcome
    return {
        **({} if graded else {"accuracy": float(outcome is Outcome.RIGHT)}),
        "no_answer": float(outcome is Outcome.NO_ANSWER),
        "cut_off": float(outcome is Outcome.CUT_OFF),
        **record.scores,
    }


def _mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)
