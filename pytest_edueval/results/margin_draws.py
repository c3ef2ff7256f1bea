"""One gate's draws by the baseline's margins: from items and their scores to a sampler's arrays."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from pytest_edueval.core.records import Outcome
from pytest_edueval.results.baseline import Baseline
from pytest_edueval.results.betting import Array
from pytest_edueval.results.gates import Gate
from pytest_edueval.results.logprobs import Options, has_options, margin
from pytest_edueval.results.quantities import Quantity
from pytest_edueval.results.sampled import ItemName, Order, Progress, Sample
from pytest_edueval.results.tallies import ItemScore
from pytest_edueval.results.weighted_sampler import Amounts, Tested, WeightedSampler

_LEAST_AGREEMENT = 0.9
"""Margins describe a metric if their signs give its value for this share of the items."""


class MarginDraws:
    """The draws for one gate. `margin_draws` makes it, where the baseline allows that.

    Before each round the plan calls `catch_up`, then `sample` to test the gate, and `pending` for
    the items that it needs next. After the last round, `sample` also serves other quantities.
    """

    def __init__(
        self,
        gate: Gate,
        quantity: Quantity,
        clocks: Mapping[ItemName, float],
        before: Mapping[ItemName, ItemScore],
        options: Sequence[Options],
        amounts: Amounts,
    ) -> None:
        self.quantity = quantity
        self._names = list(before)
        self._before, self._options = before, options
        self._places = {name: place for place, name in enumerate(self._names)}
        self._sampler = WeightedSampler(
            amounts,
            _margins(list(before.values()), options),
            np.array([item.samples[0].outcome is Outcome.RIGHT for item in before.values()]),
            np.array([clocks[name] for name in self._names]),
            gate.threshold - quantity.offset,
            at_least=gate.at_least,
        )

    def __len__(self) -> int:
        return len(self._names)

    @property
    def pending(self) -> list[ItemName]:
        """The items of its next round. Some may have run already, for another gate."""
        return [self._names[place] for place in self._sampler.pending]

    def catch_up(self, progress: Progress) -> None:
        """Take in each round whose items have all been scored."""
        while (names := self.pending) and progress.given.issuperset(names):
            scored, values = [], []
            for name in names:
                item = progress.scores.get(name.task, {}).get(name.id)
                if item is None:
                    return
                value = self.quantity.added_by(name.task, item, self._before[name])
                if value is None:
                    return
                scored.append(item)
                values.append(value)
            options = [self._options[self._places[name]] for name in names]
            self._sampler.observe(np.array(values), _margins(scored, options))

    def sample(self, quantity: Quantity, progress: Progress) -> Sample | None:
        """For its gate's quantity, or for another over some of the same tasks."""
        added = progress.added(quantity)
        if added is None:
            return None
        own = quantity is self.quantity
        tested = self._sampler.tested() if own else self._other(quantity, added, progress.order)
        if tested is None:
            return None
        known = progress.known(quantity, added)
        return Sample(known, tested.draws, known + tested.estimate, len(added))

    def _other(
        self, quantity: Quantity, added: Mapping[ItemName, float], order: Order
    ) -> Tested | None:
        names = order.of(quantity.parts)
        amounts = _amounts(quantity, {name: self._before[name] for name in names})
        if amounts is None:
            return None
        places = np.array([self._places[name] for name in names], dtype=np.intp)
        values = np.array([added.get(name, 0.0) for name in names])
        return self._sampler.tested_on(places, amounts, values)


def margin_draws(
    gate: Gate,
    quantity: Quantity,
    order: Order,
    clocks: Mapping[ItemName, float],
    baseline: Baseline,
) -> MarginDraws | None:
    """None unless every item has log-probabilities in the baseline, which tell its score there."""
    before = {}
    for name in order.of(quantity.parts):
        item = baseline.items.get(name.task, {}).get(name.id)
        if item is None or not has_options(item.samples[0]):
            return None
        before[name] = item
    amounts = _amounts(quantity, before)
    if not before or amounts is None:
        return None
    # A metric may take the likeliest option for each character, as lm-eval's acc_norm does.
    by_length = [baseline.options(item.samples[0].key) for item in before.values()]
    choices = [[Options(each.key) for each in by_length]]
    if any(each.lengths for each in by_length):
        choices.append(by_length)
    agreements = [_agreement(quantity, before, options) for options in choices]
    if max(agreements) < _LEAST_AGREEMENT:
        return None
    options = choices[agreements.index(max(agreements))]
    return MarginDraws(gate, quantity, clocks, before, options, amounts)


def _amounts(quantity: Quantity, before: Mapping[ItemName, ItemScore]) -> Amounts | None:
    """None if the baseline lacks the metric for an item."""
    unchanged = [quantity.added_by(name.task, item, item) for name, item in before.items()]
    if None in unchanged:
        return None
    limits = [quantity.limits(name.task, item) for name, item in before.items()]
    lowest, highest = np.array(limits).reshape(-1, 2).T
    return Amounts(lowest, highest, np.array(unchanged))


def _margins(items: Sequence[ItemScore], options: Sequence[Options]) -> Array:
    found = (margin(item.samples[0], own) for item, own in zip(items, options, strict=True))
    return np.array([math.nan if each is None else each for each in found])


def _agreement(
    quantity: Quantity, before: Mapping[ItemName, ItemScore], options: Sequence[Options]
) -> float:
    """The share of the items whose score is high just when their margin is above 0."""
    agreeing = 0
    margins = _margins(list(before.values()), options).tolist()
    for (name, item), lead in zip(before.items(), margins, strict=True):
        part = quantity.parts[name.task][0]
        high = item.values[part.metric] > (part.low + part.high) / 2
        agreeing += lead == 0 or high == (lead > 0)
    return agreeing / len(before)
