"""A metric, or its drop, as a total over the selected items, which a sample can bound."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pytest_edueval.core.metrics import CUT_OFF, NO_ANSWER, STANDARD, Metric
from pytest_edueval.core.outline import Scope
from pytest_edueval.results.scores import ItemScore, TaskName
from pytest_edueval.results.terms import Term, metric_of, terms_of


class Part(NamedTuple):
    """An item adds `weight` times the distance of its score from `centre`, at most `reach`."""

    term: int
    metric: str
    weight: float
    centre: float
    reach: float


@dataclass(frozen=True)
class Quantity:
    """Its value is `offset` plus what every item of its tasks adds."""

    parts: Mapping[TaskName, tuple[Part, ...]]
    offset: float
    unexpected: Mapping[TaskName, frozenset[str]]
    """Scores that it takes the other tasks of its scope not to record."""
    paired: bool

    @property
    def reach(self) -> float:
        """No item adds or takes away more than this."""
        return max(sum(abs(p.weight) * p.reach for p in parts) for parts in self.parts.values())

    def added_by(self, task: TaskName, item: ItemScore, before: ItemScore | None) -> float | None:
        """None if the item, or its partner in the baseline, lacks a score."""
        total, earlier = 0.0, before.values if before else {}
        for part in self.parts[task]:
            centre = earlier.get(part.metric) if self.paired else part.centre
            if centre is None or part.metric not in item.values:
                return None
            total += part.weight * (item.values[part.metric] - centre)
        return total


def quantity_of(
    scopes: Mapping[str, Scope], scope: Scope, name: str, sizes: Mapping[TaskName, int], drop: bool
) -> Quantity | None:
    """`sizes` count each task's selected items. None if a sample cannot bound this metric."""
    terms = terms_of(scopes, scope, name, lambda t: sum(sizes[k] for k in _tasks_of(t, sizes)))
    if not terms:
        return None
    sign = -1 if drop and metric_of(scope, name).better == "higher" else 1
    parts: dict[TaskName, list[Part]] = defaultdict(list)
    unexpected: dict[TaskName, frozenset[str]] = defaultdict(frozenset)
    offset = 0.0
    for number, term in enumerate(terms):
        metric, low, high = term.metric, term.metric.low, term.metric.high
        # Only its own scores tell a breakdown's items, or the weights of a weighted mean.
        if low is None or high is None or low >= high or term.scope.facet or not _is_plain(metric):
            return None
        tasks = _tasks_of(term, sizes)
        weight = sign * term.share / sum(sizes[task] for task in tasks)
        centre, reach = (0.0, high - low) if drop else ((low + high) / 2, (high - low) / 2)
        offset += term.share * centre
        for task in tasks:
            parts[task].append(Part(number, metric.name, weight, centre, reach))
        for task in term.scope.tasks.keys() - tasks:
            unexpected[task] |= {metric.name}
    return Quantity({task: tuple(own) for task, own in parts.items()}, offset, unexpected, drop)


def _is_plain(metric: Metric) -> bool:
    return not (metric.optional or metric.weight or metric.aggregate != "mean")


def _tasks_of(term: Term, sizes: Mapping[TaskName, int]) -> list[TaskName]:
    """The selected tasks whose items will have the term's metric."""
    name, tasks = term.metric.name, term.scope.tasks
    declaring = [key for key, task in tasks.items() if any(m.name == name for m in task.metrics)]
    everywhere = name in (NO_ANSWER.name, CUT_OFF.name) or (name in STANDARD and not declaring)
    return [task for task in (tasks if everywhere else declaring) if sizes.get(task)]
