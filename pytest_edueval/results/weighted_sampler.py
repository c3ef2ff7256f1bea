"""Drawing most often the items that are likeliest to flip, and weighting what they show.

An item flips when its margin, the lead of the right option over the best other, changes sign. The
baseline's margins predict that. Each draw's estimate is the predicted total, plus the drawn item's
surprise over its chance of being drawn. That is unbiased whatever the predictions are, so bad ones
cost items and never validity.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pytest_edueval.results.betting import Array, Draws, Gamblers, sums_before

Places = NDArray[np.intp]

_GAMBLERS = Gamblers(np.array([0.95, 0.6, 0.3, 0.15, 0.05]), np.array([8, 4, 2, 1, 1]) / 16)
_FIRST_ROUND, _LATER_ROUND = 16, 32
_LEAST_MARGIN, _LEAST_SCALE = 0.01, 1e-4
_FIRST_SCALE_QUANTILE = 0.04
_SCALE_PER_MOVE = 0.72  # a logistic variable's scale is its mean size over 2 ln 2
_UNEXPECTED = 0.02
"""A flip that had a smaller chance than this is put down to a cause that ignores margins."""
_CAUTION = 0.2
"""The weight that an item gets for what it could lose, however sure its prediction is."""


@dataclass(frozen=True)
class Amounts:
    """What each item adds to a total: at least, at most, and if it scores as in the baseline."""

    lowest: Array
    highest: Array
    unchanged: Array

    @cached_property
    def spans(self) -> Array:
        """From the least to the most."""
        return self.highest - self.lowest

    def predicted(self, chances: Array) -> Array:
        """What each adds on average, if it has this chance to flip."""
        return self.unchanged + chances * (self.lowest + self.highest - 2 * self.unchanged)


@dataclass(frozen=True)
class Tested:
    """What a sampler's draws say of one total."""

    draws: Draws
    estimate: float


@dataclass(frozen=True)
class _Round:
    drawn: Places
    """In the order of the draws."""
    weights: Array
    """Of every item. It is 0 for those of earlier rounds."""
    chances: Array
    """Of every item, to flip."""


class WeightedSampler:
    """Draws rounds for one gate, which passes if the total of `amounts` is on one side of `goal`.

    Its owner reads `pending`, runs those items, and gives their results to `observe`, which draws
    the next round. `tested` may be called at any time.

    `margins` are the baseline's, and `right` its outcomes. `clocks` are independent exponential
    numbers. Each item's clock runs down at the rate of its weight, and it is drawn at 0. What is
    left of a clock is exponential again, so weights may change between rounds. Samplers that start
    from the same clocks draw mostly the same items.
    """

    def __init__(
        self,
        amounts: Amounts,
        margins: Array,
        right: NDArray[np.bool_],
        clocks: Array,
        goal: float,
        *,
        at_least: bool,
    ) -> None:
        self._amounts, self._margins = amounts, margins
        self._goal, self._at_least = goal, at_least
        self._clocks = clocks.copy()
        self._sizes = np.maximum(np.abs(margins), _LEAST_MARGIN)
        # Unexpected flips are taken to go each way equally often.
        counts = np.where(right, right.sum(), len(right) - right.sum())
        self._exposure = len(right) / (2 * counts)
        self._values = np.zeros(len(margins))
        self._moves = np.full(len(margins), np.nan)
        self._drawn = np.zeros(len(margins), dtype=bool)
        self._rounds: list[_Round] = []
        self._rows: list[Array] = []
        self._next = self._draw()

    @property
    def pending(self) -> Places:
        """The items of the next round, in the order of the draws. It is empty once all have run."""
        return self._next.drawn

    def observe(self, values: Array, margins: Array) -> None:
        """Take what the `pending` items added, and their new margins, with NaN where unknown."""
        drawn = self.pending
        self._values[drawn] = values
        self._moves[drawn] = np.abs(margins - self._margins[drawn])
        self._drawn[drawn] = True
        self._rounds.append(self._next)
        self._rows.append(_estimates(self._next, self._amounts, self._values))
        self._next = self._draw()

    def tested(self) -> Tested:
        """The gate's own total."""
        return _tested(self._rows, self._amounts, self._values, self._drawn)

    def tested_on(self, places: Places, amounts: Amounts, values: Array) -> Tested:
        """Another total, over the items at these places. `values` count only for the drawn ones.

        A draw that falls among them is a weighted draw from them alone.
        """
        own = np.full(len(self._drawn), -1)
        own[places] = np.arange(len(places))
        rows = []
        for each in self._rounds:
            drawn = own[each.drawn]
            part = _Round(drawn[drawn >= 0], each.weights[places], each.chances[places])
            rows.append(_estimates(part, amounts, values))
        return _tested(rows, amounts, values, self._drawn[places])

    def _draw(self) -> _Round:
        chances = self._chances()
        weights = np.where(self._drawn, 0.0, self._weights(chances))
        left = np.flatnonzero(~self._drawn)
        count = int(self._drawn.sum())
        size = min(max(_LATER_ROUND, count // 4) if count else _FIRST_ROUND, len(left))
        if not size:
            return _Round(left, weights, chances)
        times = self._clocks[left] / weights[left]
        soonest = np.argpartition(times, size - 1)[:size]
        soonest = soonest[np.argsort(times[soonest])]
        self._clocks -= weights * times[soonest[-1]]
        return _Round(left[soonest], weights, chances)

    def _chances(self) -> Array:
        """Of a flip: that the margin moves past 0, and that something else flips the item."""
        moves = self._moves[~np.isnan(self._moves)]
        if len(moves):
            scale = max(_SCALE_PER_MOVE * float(moves.mean()), _LEAST_SCALE)
        else:
            scale = float(np.quantile(self._sizes, _FIRST_SCALE_QUANTILE))
        expected = 1 / (1 + np.exp(np.minimum(self._sizes / scale, 50)))
        sure, amounts = self._drawn & (expected < _UNEXPECTED), self._amounts
        rate = 0.0
        if sure.any():
            flipped = np.abs(self._values[sure] - amounts.unchanged[sure]) / amounts.spans[sure]
            rate = max(0.0, (flipped - expected[sure]).sum()) / self._exposure[sure].sum()
        return np.asarray(np.minimum(0.5, expected + rate * self._exposure))

    def _weights(self, chances: Array) -> Array:
        """In proportion to each item's standard deviation, and a little more.

        A side wins slowly if one light item could refute it. So while the gate seems to pass, the
        extra weight goes to the items that could fail it, and otherwise to all alike.
        """
        amounts = self._amounts
        estimate = self.tested().estimate
        at_stake = np.ones(len(chances))
        if estimate >= self._goal if self._at_least else estimate <= self._goal:
            worst = amounts.lowest if self._at_least else amounts.highest
            at_stake = 0.1 + 0.9 * np.abs(amounts.predicted(chances) - worst) / amounts.spans
        deviations: Array = np.sqrt(chances * (1 - chances))
        return amounts.spans * (deviations + _CAUTION * at_stake)


def _estimates(round_: _Round, amounts: Amounts, values: Array) -> Array:
    """A column for each draw: its estimate, floor and ceiling, a plain estimate, and the undrawn.

    The plain estimate predicts that nothing flips. It is a little noisier, but is exact for a
    model that has not changed, so it is the one to report.
    """
    drawn, weights = round_.drawn, round_.weights
    left = weights > 0
    if not len(drawn):
        return np.zeros((5, 0))

    def undrawn(each: Array) -> Array:
        return float(each[left].sum()) - sums_before(each[drawn])

    predicted = amounts.predicted(round_.chances)
    known, weight = values[~left].sum() + sums_before(values[drawn]), undrawn(weights)
    centre, stands_for = known + undrawn(predicted), weight / weights[drawn]
    below = np.max((predicted - amounts.lowest)[left] / weights[left])
    above = np.max((amounts.highest - predicted)[left] / weights[left])
    change = values[drawn] - amounts.unchanged[drawn]
    return np.array(
        [
            centre + (values[drawn] - predicted[drawn]) * stands_for,
            centre - weight * below,
            centre + weight * above,
            known + undrawn(amounts.unchanged) + change * stands_for,
            left.sum() - np.arange(len(drawn)),
        ]
    )


def _tested(rows: list[Array], amounts: Amounts, values: Array, drawn: NDArray[np.bool_]) -> Tested:
    estimates, floors, ceilings, plain, undrawn = np.hstack([np.zeros((5, 0)), *rows])
    seen = float(values[drawn].sum())
    least, most = (seen + float(ends[~drawn].sum()) for ends in (amounts.lowest, amounts.highest))
    # An estimate's variance falls with the square of the number of items that it must stand for.
    estimate = np.average(plain, weights=undrawn**-2) if len(plain) else amounts.unchanged.sum()
    draws = Draws(estimates, floors, ceilings, least, most, _GAMBLERS)
    return Tested(draws, min(max(float(estimate), least), most))
