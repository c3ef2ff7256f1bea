"""What the items that have run so far say about the whole selection."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from pytest_edueval.results.betting import Draws, uniform_draws
from pytest_edueval.results.quantities import Items, Quantity
from pytest_edueval.results.tallies import TaskName


class ItemName(NamedTuple):
    """An item, with all its samples."""

    task: TaskName
    id: str


class Order:
    """Items in a fixed order, from which those of some tasks can be taken quickly."""

    def __init__(self, names: Sequence[ItemName]) -> None:
        self._names = names
        self._places: dict[TaskName, list[int]] = defaultdict(list)
        for place, name in enumerate(names):
            self._places[name.task].append(place)

    def of(self, tasks: Iterable[TaskName]) -> list[ItemName]:
        """The items of these tasks, in order."""
        places = sorted(place for task in tasks for place in self._places[task])
        return [self._names[place] for place in places]

    def count(self, task: TaskName) -> int:
        """How many items the task has here."""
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
        """1 if the value is shown to be above the threshold, -1 if below, and else 0."""
        return self.draws.side_of(threshold - self.known, risk)

    def bounds(self, risk: float, *, latest: bool = False) -> tuple[float, float]:
        """Each is wrong with a chance of at most `risk`, wherever the run stopped."""
        draws = self.draws.latest() if latest else self.draws
        low, high = sorted(self.known + end for end in draws.bounds(risk))
        return low, high


@dataclass(frozen=True)
class Progress:
    """The state of an early stop between two rounds."""

    order: Order
    """The items that may be drawn, in a uniformly random order."""
    fixed: Order
    """The items that run whatever is drawn."""
    given: frozenset[ItemName]
    scores: Items
    baseline: Items
    unshared: Mapping[TaskName, Collection[str]]
    """The ids of the fixed items that are allowed to have no partner in the baseline."""
    strata: Mapping[TaskName, Hashable]
    """Tasks with the same value here have been drawn from for equally long."""
    by_margins: frozenset[TaskName]
    """Tasks of which some items were drawn with unequal chances."""

    def added(self, quantity: Quantity) -> dict[ItemName, float] | None:
        """What each given item adds. None if one did not score as expected: only all then tell."""
        for task, names in quantity.unexpected.items():
            if any(names & item.values.keys() for item in self.scores.get(task, {}).values()):
                return None
        drawn = (name for name in self.order.of(quantity.parts) if name in self.given)
        added = {}
        for name in (*self._fixed(quantity), *drawn):
            item = self.scores.get(name.task, {}).get(name.id)
            before = self.baseline.get(name.task, {}).get(name.id)
            if item is None or (value := quantity.added_by(name.task, item, before)) is None:
                return None
            added[name] = value
        return added

    def known(self, quantity: Quantity, added: Mapping[ItemName, float]) -> float:
        """The part of the value that does not depend on the draws."""
        return quantity.offset + math.fsum(added[name] for name in self._fixed(quantity))

    def sample(self, quantity: Quantity) -> Sample | None:
        """From the draws in uniform order. None where `added` is."""
        added = self.added(quantity)
        if added is None:
            return None
        order = self.order.of(quantity.parts)
        # Items past the first gap ran for another gate's sake, and are no random sample of these.
        drawn = list(takewhile(added.__contains__, order))
        values = np.array([added[name] for name in drawn])
        draws = uniform_draws(values, len(order), *quantity.ends)
        if self.by_margins.isdisjoint(quantity.parts):
            drawn = [name for name in order if name in added]
        known = self.known(quantity, added)
        total = self._total(quantity, {name: added[name] for name in drawn})
        return Sample(known, draws, known + total, len(added))

    def _fixed(self, quantity: Quantity) -> list[ItemName]:
        left_out = self.unshared if quantity.paired else {}
        names = self.fixed.of(quantity.parts)
        return [name for name in names if name.id not in left_out.get(name.task, ())]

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
