"""Items of a bank that deserve a look."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from pytest_edueval.adaptive.bank import Bank
from pytest_edueval.adaptive.comparison import area_under_curve
from pytest_edueval.adaptive.models import Logistic
from pytest_edueval.core.errors import UsageError


@dataclass(frozen=True)
class Suspect:
    id: str
    value: float
    pass_rate: float


@dataclass(frozen=True)
class Separation:
    contaminated: int
    clean: int
    mean_contaminated: float
    mean_clean: float
    auc: float


def easily_guessed(bank: Bank, threshold: float) -> list[Suspect]:
    """Weak models get these right too, as they would if they had seen them. Highest first."""
    guessing = bank.model.guessing
    return [
        Suspect(bank.ids[n], float(guessing[n]), float(bank.pass_rates[n]))
        for n in np.argsort(-guessing, kind="stable")
        if guessing[n] >= threshold
    ]


def backwards(bank: Bank) -> list[Suspect]:
    """Stronger models get these wrong more often, as they would with a wrong key. Worst first."""
    if not isinstance(bank.model, Logistic):
        return []
    slopes = bank.model.loadings[:, 0]
    return [
        Suspect(bank.ids[n], float(slopes[n]), float(bank.pass_rates[n]))
        for n in np.argsort(slopes, kind="stable")
        if slopes[n] < 0
    ]


def separation(bank: Bank, contaminated: Collection[str]) -> Separation:
    """How well the guessing factor tells these items from the others."""
    if bank.model.kind != "3pl":
        raise UsageError(
            f"a {bank.model.kind} bank has no guessing factors. Fit one with --model 3pl."
        )
    guessing, marked = bank.model.guessing, np.array([id_ in contaminated for id_ in bank.ids])
    if (auc := area_under_curve(guessing, marked.astype(float))) is None:
        raise UsageError(
            f"the contaminated items are {'all' if marked.any() else 'none'} of the bank's, "
            f"whose ids look like {bank.ids[0]!r}."
        )
    means = float(guessing[marked].mean()), float(guessing[~marked].mean())
    return Separation(int(marked.sum()), int((~marked).sum()), *means, auc)
