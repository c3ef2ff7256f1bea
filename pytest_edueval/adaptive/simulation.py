"""Giving an adaptive test to a model whose answers are all known."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np

from pytest_edueval.adaptive.bank import Bank
from pytest_edueval.adaptive.responses import Floats
from pytest_edueval.adaptive.selection import ItemSelector, Posterior, round_sizes
from pytest_edueval.adaptive.strategies import Strategy


def replay(
    bank: Bank, strategy: Strategy, answers: Floats, lengths: Collection[int], seed: int
) -> dict[int, Posterior]:
    """The posterior after each number of items, in the rounds of a run. NaN is never asked."""
    selector = ItemSelector(bank, strategy, np.isfinite(answers), seed)
    standings = {}
    ends = np.cumsum([0, *round_sizes(max(lengths))])
    for start, end in pairwise(ends):
        before, chosen = selector.posterior, selector.choose(end - start)
        selector.tell({item: answers[item] for item in chosen})
        for length in lengths:
            if length == end:
                standings[length] = selector.posterior
            elif start < length < end:
                standings[length] = before.after({i: answers[i] for i in chosen[: length - start]})
    return standings
