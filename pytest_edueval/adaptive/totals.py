"""Estimated counts of right answers, which add up over the parts of a selection."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from pytest_edueval.results.intervals import wilson


@dataclass(frozen=True)
class Total:
    """The right answers among `size` items, and how far its 95% interval reaches either way."""

    size: int
    right: float
    below: float = 0.0
    above: float = 0.0

    @property
    def estimate(self) -> float:
        return self.right / self.size

    @property
    def low(self) -> float:
        return max(0.0, self.right - self.below) / self.size

    @property
    def high(self) -> float:
        return min(self.size, self.right + self.above) / self.size

    @property
    def half_width(self) -> float:
        return (self.high - self.low) / 2


def add(parts: Iterable[Total]) -> Total:
    """Of independent parts, whose distances to each bound add in quadrature (MOVER)."""
    parts = list(parts)
    return Total(
        sum(part.size for part in parts),
        math.fsum(part.right for part in parts),
        math.hypot(*(part.below for part in parts)),
        math.hypot(*(part.above for part in parts)),
    )


def bounded(size: int, answers: Sequence[float], right: float, below: float, above: float) -> Total:
    """An interval cut to what the answers leave possible."""
    known = math.fsum(answers)
    unknown = size - len(answers)
    right = min(max(right, known), known + unknown)
    return Total(size, right, min(below, right - known), min(above, known + unknown - right))


def of_sample(answers: Sequence[float], size: int, *, stratified: bool = False) -> Total:
    """From a fair sample of `size` items. A stratified one is given in the order of its strata."""
    if (n := len(answers)) == size:
        return Total(size, math.fsum(answers))
    if n == 0:
        return Total(size, size / 2, size / 2, size / 2)
    rate = math.fsum(answers) / n
    trials = n * (size - 1) / (size - n)  # drawn without replacement
    if stratified:
        # Neighbours differ by noise alone. The 1 keeps a few equal answers from looking certain.
        within = math.fsum((a - b) ** 2 for a, b in pairwise(answers)) / 2 + 1
        trials *= max(1.0, (n - 1) * rate * (1 - rate) / within)
    low, high = wilson(rate, trials)
    return bounded(size, answers, rate * size, (rate - low) * size, (high - rate) * size)
