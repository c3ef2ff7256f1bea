"""What the items that have run so far say about the whole selection."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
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
    order: Sequence[ItemName]
    """The items that are drawn at random, in the order of drawing."""
    fixed: Sequence[ItemName]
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
        order = [name for name in self.order if name.task in quantity.parts]
        fixed = [name for name in self.fixed if name.task in quantity.parts]
        added: dict[ItemName, float] = {}
        for name in (*fixed, *(name for name in order if name in self.given)):
            item = self.scores.get(name.task, {}).get(name.id)
            before = self.baseline.get(name.task, {}).get(name.id)
            if item is None or (value := quantity.added_by(name.task, item, before)) is None:
                return None
            added[name] = value
        known = quantity.offset + math.fsum(added[name] for name in fixed)
        # Items past the first gap ran for another gate's sake, and are no random sample of these.
        drawn = np.array([added[name] for name in takewhile(added.__contains__, order)])
        draws = Draws(drawn, len(order), -quantity.reach, quantity.reach)
        return Sample(known, draws, known + self._total(quantity, order, added), len(added))

    def _total(
        self, quantity: Quantity, order: Sequence[ItemName], added: Mapping[ItemName, float]
    ) -> float:
        """Each stratum stands for its own undrawn items, and all for a stratum with no draw."""
        stratum = {task: (self.strata.get(task), parts) for task, parts in quantity.parts.items()}
        by_task: dict[TaskName, list[ItemName]] = defaultdict(list)
        for name in order:
            by_task[name.task].append(name)
        members: dict[Hashable, list[ItemName]] = defaultdict(list)
        for task, names in by_task.items():
            members[stratum[task]] += names
        total = seen = whole = 0.0
        for names in members.values():
            weight = len(names) * sum(abs(part.weight) for part in quantity.parts[names[0].task])
            whole += weight
            if values := [added[name] for name in names if name in added]:
                total += len(names) * math.fsum(values) / len(values)
                seen += weight
        return total * whole / seen if seen else 0.0
