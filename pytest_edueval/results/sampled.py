"""What the items that have run so far say about the whole selection."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from pytest_edueval.results.betting import Draws
from pytest_edueval.results.quantities import Quantity
from pytest_edueval.results.scores import ItemScore, TaskName


class ItemName(NamedTuple):
    task: TaskName
    id: str


class Order:
    """Items in the order in which they are drawn."""

    def __init__(self, names: Sequence[ItemName]) -> None:
        self._names = names
        self._places: dict[TaskName, list[int]] = defaultdict(list)
        for place, name in enumerate(names):
            self._places[name.task].append(place)

    def of(self, tasks: Iterable[TaskName]) -> list[ItemName]:
        places = sorted(place for task in tasks for place in self._places[task])
        return [self._names[place] for place in places]

    def count(self, task: TaskName) -> int:
        return len(self._places[task])


@dataclass(frozen=True)
class Sample:
    """A quantity's value is `known` plus the total of the population that `draws` come from."""

    known: float
    draws: Draws
    estimate: float
    n: int
    """All its items that have run."""

    def side_of(self, threshold: float, risk: float) -> int:
        return self.draws.side_of(threshold - self.known, risk)

    def bounds(self, risk: float) -> tuple[float, float]:
        low, high = (self.known + end for end in self.draws.bounds(risk))
        return min(low, self.estimate), max(high, self.estimate)


@dataclass(frozen=True)
class Progress:
    order: Order
    fixed: Order
    """The items that run whatever is drawn."""
    given: frozenset[ItemName]
    scores: Mapping[TaskName, Mapping[str, ItemScore]]
    baseline: Mapping[TaskName, Mapping[str, ItemScore]]
    strata: Mapping[TaskName, Hashable]
    """Tasks with the same value here have been drawn from for equally long."""

    def sample(self, quantity: Quantity) -> Sample | None:
        """None if an item that was given did not score as expected: then only all of them tell."""
        for task, names in quantity.unexpected.items():
            if any(names & item.values.keys() for item in self.scores.get(task, {}).values()):
                return None
        order, fixed = self.order.of(quantity.parts), self.fixed.of(quantity.parts)
        added: dict[ItemName, float] = {}
        for name in (*fixed, *filter(self.given.__contains__, order)):
            item = self.scores.get(name.task, {}).get(name.id)
            before = self.baseline.get(name.task, {}).get(name.id)
            if item is None or (value := quantity.added_by(name.task, item, before)) is None:
                return None
            added[name] = value
        n = len(added)
        known = quantity.offset + math.fsum(added.pop(name) for name in fixed)
        # Items past the first gap ran for another gate's sake, and are no random sample of these.
        drawn = np.array([added[name] for name in takewhile(added.__contains__, order)])
        draws = Draws(drawn, len(order), -quantity.reach, quantity.reach)
        return Sample(known, draws, known + self._total(quantity, added), n)

    def _total(self, quantity: Quantity, added: Mapping[ItemName, float]) -> float:
        """Each stratum stands for its own undrawn items, and all for a stratum with no draw."""
        by_task: dict[TaskName, list[float]] = defaultdict(list)
        for name, value in added.items():
            by_task[name.task].append(value)
        strata: dict[Hashable, list[TaskName]] = defaultdict(list)
        for task, parts in quantity.parts.items():
            strata[self.strata.get(task), parts].append(task)
        total = seen = whole = 0.0
        for tasks in strata.values():
            size = sum(map(self.order.count, tasks))
            weight = size * sum(abs(part.weight) for part in quantity.parts[tasks[0]])
            whole += weight
            if values := [value for task in tasks for value in by_task[task]]:
                total += size * math.fsum(values) / len(values)
                seen += weight
        return total * whole / seen if seen else 0.0
