"""Giving an adaptive test to a model whose answers are all known."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np

from pytest_edueval.adaptive.bank import Bank
from pytest_edueval.adaptive.responses import Floats
from pytest_edueval.adaptive.sitting import Sitting, Standing, round_sizes
from pytest_edueval.adaptive.strategies import Strategy


def replay(
    bank: Bank, strategy: Strategy, answers: Floats, lengths: Collection[int], seed: int
) -> dict[int, Standing]:
    """The standing after each number of items, in the rounds of a run. NaN is never asked."""
    sitting = Sitting(bank, strategy, np.isfinite(answers), seed)
    standings = {}
    ends = np.cumsum([0, *round_sizes(max(lengths))])
    for start, end in pairwise(ends):
        before, chosen = sitting.standing, sitting.choose(end - start)
        sitting.tell({item: answers[item] for item in chosen})
        for length in lengths:
            if length == end:
                standings[length] = sitting.standing
            elif start < length < end:
                standings[length] = before.after({i: answers[i] for i in chosen[: length - start]})
    return standings
