"""What a gate measures, as a total over the selected items, which a sample can bound."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from pytest_edueval.core.metrics import ACCURACY, CUT_OFF, NO_ANSWER, STANDARD, Metric
from pytest_edueval.core.outline import Scope
from pytest_edueval.results.drift import KL, item_drift
from pytest_edueval.results.gates import Gate
from pytest_edueval.results.tallies import ItemScore, TaskName
from pytest_edueval.results.terms import Term, metric_of, terms_of

Kind = Literal["score", "change", "flip", "kl"]
"""What counts of an item: its score, that less the baseline's, the distance between the two, or
the KL over its options."""
Items = Mapping[TaskName, Mapping[str, ItemScore]]
"""By task and id."""


class Part(NamedTuple):
    """One metric that a task's items add to a quantity, times `weight`."""

    term: int
    metric: str
    weight: float
    low: float
    high: float


@dataclass(frozen=True)
class Quantity:
    """Its value is `offset` plus what every item of its tasks adds.

    A score or a flip is counted from the middle of its range, so that amounts lie around 0.
    """

    parts: Mapping[TaskName, tuple[Part, ...]]
    offset: float
    unexpected: Mapping[TaskName, frozenset[str]]
    """Scores that it takes the other tasks of its scope not to record."""
    kind: Kind = "score"
    baseline: float | None = None
    """The metric in the baseline, for a drop or a ratio."""

    @property
    def paired(self) -> bool:
        """Whether only the items that have a partner in the baseline count."""
        return self.kind != "score"

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the most that any item adds."""
        if self.kind == "kl":
            return 0.0, math.inf
        span = max(
            sum(abs(p.weight) * (p.high - p.low) for p in own) for own in self.parts.values()
        )
        reach = span if self.kind == "change" else span / 2
        return -reach, reach

    def added_by(self, task: TaskName, item: ItemScore, before: ItemScore | None) -> float | None:
        """None if the item, or its partner in the baseline, lacks a score."""
        if self.kind == "kl":
            kl = item_drift(KL.name, before, item) if before else None
            return None if kl is None else self.parts[task][0].weight * kl
        total, earlier = 0.0, before.values if before else {}
        for part in self.parts[task]:
            if part.metric not in item.values or (self.paired and part.metric not in earlier):
                return None
            value = item.values[part.metric]
            if self.kind == "flip":
                value = abs(value - earlier[part.metric])
            total += part.weight * (value - self._centre(part, earlier))
        return total

    def limits(self, task: TaskName, before: ItemScore) -> tuple[float, float]:
        """The least and the most that the item with this partner can add."""
        least = most = 0.0
        for part in self.parts[task]:
            centre = self._centre(part, before.values)
            ends = part.weight * (part.low - centre), part.weight * (part.high - centre)
            least += min(ends)
            most += max(ends)
        return least, most

    def over(self, tasks: Collection[TaskName]) -> "Quantity":
        """What some of its tasks add."""
        return replace(self, parts={task: self.parts[task] for task in tasks}, offset=0.0)

    def _centre(self, part: Part, earlier: Mapping[str, float]) -> float:
        return earlier[part.metric] if self.kind == "change" else (part.low + part.high) / 2


def quantity_of(
    scopes: Mapping[str, Scope], scope: Scope, name: str, sizes: Mapping[TaskName, int]
) -> Quantity | None:
    """A metric. `sizes` count each task's selected items. None if a sample cannot bound it."""
    terms = terms_of(scopes, scope, name, lambda t: sum(sizes[k] for k in _tasks_of(t, sizes)))
    if not terms:
        return None
    parts: dict[TaskName, list[Part]] = defaultdict(list)
    unexpected: dict[TaskName, frozenset[str]] = defaultdict(frozenset)
    offset = 0.0
    for number, term in enumerate(terms):
        metric, low, high = term.metric, term.metric.low, term.metric.high
        # Only its own scores tell a breakdown's items, or the weights of a weighted mean.
        if low is None or high is None or low >= high or term.scope.facet or not _is_plain(metric):
            return None
        tasks = _tasks_of(term, sizes)
        weight = term.share / sum(sizes[task] for task in tasks)
        offset += term.share * (low + high) / 2
        for task in tasks:
            parts[task].append(Part(number, metric.name, weight, low, high))
        for task in term.scope.tasks.keys() - tasks:
            unexpected[task] |= {metric.name}
    return Quantity({task: tuple(own) for task, own in parts.items()}, offset, unexpected)


def paired_quantity(
    scopes: Mapping[str, Scope], gate: Gate, sizes: Mapping[TaskName, int], baseline: Items
) -> Quantity | None:
    """A gate's drop, ratio, flips or KL. `sizes` count the selected items that have a partner."""
    scope = scopes[gate.scope]
    if gate.drift and gate.metric == KL.name:
        return _kl(scope, sizes)
    if gate.drift:
        # Flips are a mean over the scope's items, even where its accuracy is an average of parts.
        flips = quantity_of(scopes, replace(scope, averages={}), ACCURACY.name, sizes)
        return replace(flips, kind="flip") if flips else None
    score = quantity_of(scopes, scope, gate.metric, sizes)
    if score is None:
        return None
    before = _value_in(score, baseline, sizes)
    if gate.drop:
        sign = -1 if metric_of(scope, gate.metric).better == "higher" else 1
        return _change(score, sign, 0.0, before)
    return _change(score, 1 / before, 1.0, before) if before and before > 0 else None


def _kl(scope: Scope, sizes: Mapping[TaskName, int]) -> Quantity | None:
    """One item's KL may be any size, so a sample can show only that the mean is high."""
    tasks = [task for task in scope.tasks if sizes.get(task)]
    if scope.facet or not tasks:
        return None
    part = Part(0, KL.name, 1 / sum(sizes[task] for task in tasks), 0.0, math.inf)
    return Quantity(dict.fromkeys(tasks, (part,)), 0.0, {}, "kl")


def _change(score: Quantity, scale: float, offset: float, before: float | None) -> Quantity:
    parts = {
        task: tuple(part._replace(weight=scale * part.weight) for part in own)
        for task, own in score.parts.items()
    }
    return Quantity(parts, offset, score.unexpected, "change", before)


def _value_in(score: Quantity, items: Items, sizes: Mapping[TaskName, int]) -> float | None:
    """None unless every item has the metric."""
    own = [(task, item) for task in score.parts for item in items.get(task, {}).values()]
    added = [score.added_by(task, item, None) for task, item in own]
    if None in added or len(added) != sum(sizes[task] for task in score.parts):
        return None
    return round(score.offset + math.fsum(filter(None, added)), 12)


def _is_plain(metric: Metric) -> bool:
    qualified = metric.optional or metric.weight or metric.lower_bound_if
    return metric.aggregate == "mean" and not qualified


def _tasks_of(term: Term, sizes: Mapping[TaskName, int]) -> list[TaskName]:
    """The selected tasks whose items will have the term's metric."""
    name, tasks = term.metric.name, term.scope.tasks
    declaring = [key for key, task in tasks.items() if any(m.name == name for m in task.metrics)]
    everywhere = name in (NO_ANSWER.name, CUT_OFF.name) or (name in STANDARD and not declaring)
    return [task for task in (tasks if everywhere else declaring) if sizes.get(task)]
