"""One benchmark's adaptive test: items chosen from its bank, and a fair sample of the rest."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from pytest_edueval.adaptive import totals
from pytest_edueval.adaptive.matching import Match
from pytest_edueval.adaptive.selection import ItemSelector, Mask, Posterior, round_sizes
from pytest_edueval.adaptive.strategies import Strategy
from pytest_edueval.adaptive.totals import Total
from pytest_edueval.core.hashing import draw
from pytest_edueval.core.outline import Outline
from pytest_edueval.core.records import Key, Outcome, Record

Records = Mapping[Key, Record]
_FEWEST_TO_STOP = 20
_MOST_POINTS = 200
# Neyman's allocation: an item drawn at random leaves about twice the error of one that is chosen.
_OUTSIDE_WEIGHT = 2


@dataclass(frozen=True)
class Evidence:
    """Some answers by id, and what those in the bank come to."""

    answers: Mapping[str, float]
    posterior: Posterior | None


class Exam:
    """The adaptive plan makes one for each benchmark, and calls `next_round` until it is empty.

    `evidence` and `total` then give the estimate.
    """

    def __init__(
        self,
        outline: Outline,
        keys: Iterable[Key],
        match: Match,
        strategy: Strategy,
        *,
        budget: int,
        precision: float | None,
        seed: int,
    ) -> None:
        self.name, self.match, self.precision = outline.name, match, precision
        self.keys: dict[str, list[Key]] = defaultdict(list)
        for key in sorted(keys):
            self.keys[key.id].append(key)
        self._task_of = {id_: own[0].task for id_, own in self.keys.items()}
        graded = {task.name for task in outline.tasks if task.graded}
        self.tasks = set(self._task_of.values()) - graded
        """Those that have an accuracy."""
        outside = {i: task for i, task in self._task_of.items() if i not in match.places}
        self._outside, self._outside_sizes = (
            _spread(outside, self.name, seed),
            Counter(outside.values()),
        )
        self._drawn = 0
        pool, own_seed = self._mask(self.tasks), draw(seed, self.name)
        self.selector = ItemSelector(match.bank, strategy, pool, own_seed) if match.bank else None
        self._prior = self.selector.posterior if self.selector else None
        weighted = len(outside) * (_OUTSIDE_WEIGHT if strategy.adaptive else 1)
        self._outside_share = weighted / (weighted + len(match.places))
        self._rounds = round_sizes(min(budget, len(self.keys)))
        self.given: list[str] = []
        self._precise = False

    def next_round(self, records: Records) -> list[Key]:
        if self._precise or not (size := next(self._rounds, 0)):
            return []
        evidence = self.evidence(records, self.given)
        if self.precision and len(evidence.answers) >= _FEWEST_TO_STOP:
            self._precise = self.total(evidence, self.tasks).half_width <= self.precision
            if self._precise:
                return []
        chosen: list[str] = []
        if (selector := self.selector) and evidence.posterior:
            selector.posterior, ahead = evidence.posterior, len(self.given) + size
            outside = min(math.ceil(ahead * self._outside_share), ahead - 1, len(self._outside))
            places = selector.choose(min(size, max(0, ahead - outside - len(selector.given))))
            chosen = [selector.bank.ids[place] for place in places]
        drawn = self._outside[self._drawn : self._drawn + size - len(chosen)]
        self._drawn += len(drawn)
        ids = _interleave(chosen, drawn)
        self.given += ids
        return [key for id_ in ids for key in self.keys[id_]]

    def evidence(self, records: Records, ids: Iterable[str]) -> Evidence:
        """An item has an answer once all its samples are right or wrong: their mean."""
        answers = {}
        for id_ in ids:
            outcomes = [records[key].outcome for key in self.keys[id_] if key in records]
            whole = len(outcomes) == len(self.keys[id_]) and Outcome.ERROR not in outcomes
            if whole and self._task_of[id_] in self.tasks:
                answers[id_] = fmean(outcome is Outcome.RIGHT for outcome in outcomes)
        places = self.match.places
        banked = {places[id_]: answer for id_, answer in answers.items() if id_ in places}
        return Evidence(answers, self._prior.after(banked) if self._prior else None)

    def total(self, evidence: Evidence, tasks: Collection[str]) -> Total:
        """Of the selected items in these tasks."""
        parts = []
        if evidence.posterior and (among := self._mask(tasks)).any():
            parts.append(evidence.posterior.total(among))
        sampled = set(self._outside[: self._drawn])
        fair: list[float] = []
        others: list[float] = []  # given for a gate's sake, and so no part of the sample
        for id_, answer in evidence.answers.items():
            if id_ not in self.match.places and self._task_of[id_] in tasks:
                (fair if id_ in sampled else others).append(answer)
        size = sum(self._outside_sizes[task] for task in tasks) - len(others)
        return totals.add([*parts, totals.of_sample(fair, size), Total(len(others), sum(others))])

    def count(self, evidence: Evidence, tasks: Collection[str]) -> int:
        return sum(self._task_of[id_] in tasks for id_ in evidence.answers)

    def trace(self, records: Records) -> list[dict[str, float]]:
        """The estimate after each item, or after every few in a long test."""
        step = math.ceil(len(self.given) / _MOST_POINTS)
        points = []
        for count in range(len(self.given), 0, -step)[::-1]:
            if (evidence := self.evidence(records, self.given[:count])).answers:
                at = self.total(evidence, self.tasks)
                points.append(
                    {"items": count, "estimate": at.estimate, "low": at.low, "high": at.high}
                )
        return points

    def _mask(self, tasks: Collection[str]) -> Mask:
        mask = np.zeros(len(self.match.bank.ids) if self.match.bank else 0, dtype=bool)
        mask[[place for i, place in self.match.places.items() if self._task_of[i] in tasks]] = True
        return mask


def _spread(tasks: Mapping[str, str], benchmark: str, seed: int) -> list[str]:
    """The ids in a random order, of which every beginning gives each task its share."""
    shuffled = defaultdict(list)
    for id_ in sorted(tasks, key=lambda id_: draw(seed, benchmark, id_)):
        shuffled[tasks[id_]].append(id_)
    places: dict[str, float] = {}
    for task, ids in shuffled.items():
        start = draw(seed, benchmark, task, "start") / 2**63
        places |= {id_: (rank + start) / len(ids) for rank, id_ in enumerate(ids)}
    return sorted(places, key=places.__getitem__)


def _interleave(*lists: Sequence[str]) -> list[str]:
    places = {id_: rank / len(ids) for ids in lists for rank, id_ in enumerate(ids)}
    return sorted(places, key=places.__getitem__)
