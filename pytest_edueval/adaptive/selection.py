"""Choosing a model's next items from a bank, and estimating its score from the answers."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from pytest_edueval.adaptive import totals
from pytest_edueval.adaptive.bank import UNCALIBRATED_SCALE, Bank
from pytest_edueval.adaptive.belief import Belief, Forecast, forecast, infer
from pytest_edueval.adaptive.models import chances
from pytest_edueval.adaptive.strategies import SelectionState, Strategy
from pytest_edueval.adaptive.totals import Total

Mask = NDArray[np.bool_]
_SMALLEST_ROUND = 10
_GOLDEN = (math.sqrt(5) - 1) / 2
_ODD_RATE, _ODD_FIT = 0.1, -2.33
_ABILITIES = np.linspace(-6, 6, 97)


def round_sizes(budget: int) -> Iterator[int]:
    """Rounds grow, since a late answer changes the choice of items less than an early one."""
    given = 0
    while given < budget:
        size = min(max(_SMALLEST_ROUND, given // 5), budget - given)
        given += size
        yield size


class ItemSelector:
    """Chooses one model's items from `pool`. Its owner calls `choose` and `tell` in turn."""

    def __init__(self, bank: Bank, strategy: Strategy, pool: Mask, seed: int) -> None:
        self.bank, self.strategy, self.pool = bank, strategy, pool
        self.given: list[int] = []
        self.posterior = Posterior(bank, strategy, {})
        self._free = pool.copy()
        rng = np.random.default_rng(seed)
        self._shuffled = rng.permutation(np.flatnonzero(pool))
        ranked = self._shuffled[np.argsort(bank.pass_rates[self._shuffled], kind="stable")]
        # Steps of the golden ratio leave the evenest gaps; the random start makes the draw fair.
        self._spread = ranked[np.argsort((np.arange(len(ranked)) * _GOLDEN + rng.random()) % 1)]

    def choose(self, count: int) -> list[int]:
        """The next round: `count` items, or as many as are left."""
        bank, before = self.bank, len(self.given)
        now = SelectionState(
            bank.model,
            self.posterior.belief if self.strategy.adaptive else Belief.prior(bank.model),
            self.given,
            self._free,
            bank.concepts,
            self._shuffled,
            self._spread,
        )
        for item in islice(self.strategy.choose(now), min(count, int(self._free.sum()))):
            self.given.append(item)
            self._free[item] = False
        return self.given[before:]

    def tell(self, answers: dict[int, float]) -> None:
        self.posterior = self.posterior.after(answers)


class Posterior:
    """What follows from some answers, by their items' places in the bank."""

    def __init__(self, bank: Bank, strategy: Strategy, answers: dict[int, float]) -> None:
        self._bank, self._strategy = bank, strategy
        self.answers = answers
        self._items = np.fromiter(answers, dtype=np.intp)
        self._values = np.fromiter(answers.values(), dtype=float)

    def after(self, more: dict[int, float]) -> "Posterior":
        return Posterior(self._bank, self._strategy, self.answers | more)

    @cached_property
    def belief(self) -> Belief:
        return infer(self._bank.model, self._items, self._values)

    @cached_property
    def ahead(self) -> Forecast:
        return forecast(self._bank.model, self.belief)

    def total(self, among: Mask) -> Total:
        """The right answers among these items, with a 95% interval."""
        size, inside = int(among.sum()), among[self._items]
        if not self._strategy.adaptive:
            order = np.argsort(self._bank.pass_rates[self._items[inside]], kind="stable")
            stratified = self._strategy.name == "stratified"
            return totals.of_sample(list(self._values[inside][order]), size, stratified=stratified)
        right, deviation = self.moments(among)
        scale = self._bank.scale(self._strategy.name, len(self.answers)) or UNCALIBRATED_SCALE
        below = above = scale * deviation
        if 0 < inside.sum() < size and (self.out_of_range or self.misfit):
            # The calibration is of models like the bank's. Claim no more than a random sample.
            fair = totals.of_sample([right / size] * int(inside.sum()), size)
            below, above = max(below, fair.below), max(above, fair.above)
        return totals.bounded(size, list(self._values[inside]), right, below, above)

    def moments(self, among: Mask) -> tuple[float, float]:
        """The answers given plus the chances of the others (p-IRT), and its standard deviation."""
        unseen = among.astype(float)
        unseen[self._items] = 0
        slope = unseen @ self.ahead.slopes
        variance = slope @ self.belief.covariance @ slope + unseen @ self.ahead.variances
        right = self._values @ among[self._items] + unseen @ self.ahead.chances
        return float(right), math.sqrt(variance)

    @cached_property
    def bank_accuracy(self) -> float:
        """Over the whole bank, whatever part of it was selected."""
        return self.moments(np.ones(len(self._bank.ids), dtype=bool))[0] / len(self._bank.ids)

    @property
    def out_of_range(self) -> bool:
        known = self._bank.range
        return known is not None and not known[0] <= self.bank_accuracy <= known[1]

    @cached_property
    def misfit(self) -> bool:
        """It guesses or slips often, or its answers are too unlikely by Drasgow's lz."""
        p = forecast(self._bank.model, self.belief, self._items).chances
        logits = np.log(p / (1 - p))
        surprise, variance = (self._values - p) @ logits, (p * (1 - p)) @ logits**2
        return bool(self.belief.rates.max() > _ODD_RATE or surprise < _ODD_FIT * np.sqrt(variance))


def ability_of(bank: Bank, total: Total, among: Mask) -> tuple[float, float, float]:
    """Where on the model's first axis the total is expected, and each end of its interval."""
    axis, items = np.eye(bank.model.dimensions)[0], np.flatnonzero(among)
    expected = [chances(bank.model, axis * ability, items).mean() for ability in _ABILITIES]
    value, low, high = np.interp(
        [total.estimate, total.low, total.high], np.maximum.accumulate(expected), _ABILITIES
    )
    return float(value), float(low), float(high)
