"""Comparing strategies on models whose answers are all known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean

import numpy as np

from pytest_edueval.adaptive.bank import Bank
from pytest_edueval.adaptive.responses import Floats, Responses
from pytest_edueval.adaptive.selection import Posterior, ability_of
from pytest_edueval.adaptive.simulation import replay
from pytest_edueval.adaptive.strategies import Strategy
from pytest_edueval.adaptive.totals import Total
from pytest_edueval.core.errors import DataError
from pytest_edueval.core.hashing import draw


@dataclass(frozen=True)
class Trial:
    """One model after some items."""

    model: str
    accuracy: float
    total: Total
    items: frozenset[int]
    concept_coverage: float
    unseen: Floats
    """The chances predicted for the items not given, above their answers."""
    doubtful: bool
    """A run would have warned of its range or its fit."""
    ability: float | None = None


@dataclass(frozen=True)
class Summary:
    """Of all the models after some items. A statistic that is undefined is None."""

    items: int
    error: float
    coverage: float
    half_width: float
    kendall_tau: float | None
    auc: float | None
    concept_coverage: float
    jaccard: float | None


def comparable(bank: Bank, responses: Responses) -> Responses:
    """The responses to the bank's items, with notes on what makes a comparison less than fair."""
    shared = responses.of_items(bank.ids)
    tested = np.isfinite(shared.values).sum(axis=1) > 0
    if not tested.any():
        theirs = f", and theirs like {responses.items[0]!r}" if responses.items else ""
        raise DataError(
            f"no model took an item of the bank. Its ids look like {bank.ids[0]!r}{theirs}."
        )
    counts = {
        "items are not in the bank, and are left out": len({*responses.items} - {*bank.ids}),
        "models took none of the bank's items, and are left out": int((~tested).sum()),
        "models are the bank's own, so the errors are lower than a new model's would be": len(
            {*responses.models} & {each.name for each in bank.references}
        ),
    }
    notes = (f"{count:,} of the {what}" for what, count in counts.items() if count)
    return replace(shared.of_models(tested), notes=(*responses.notes, *notes))


def run_trials(
    bank: Bank, responses: Responses, strategy: Strategy, lengths: Sequence[int], seed: int = 0
) -> dict[int, list[Trial]]:
    """By length. Each model is tested on, and estimated for, the bank's items that it took."""
    trials: dict[int, list[Trial]] = {length: [] for length in lengths}
    for name, answers in zip(responses.models, responses.of_items(bank.ids).values, strict=True):
        for length, posterior in replay(bank, strategy, answers, lengths, draw(seed, name)).items():
            trials[length].append(_trial(bank, name, answers, posterior, length == max(lengths)))
    return trials


def summarise(trials: Mapping[int, Sequence[Trial]]) -> list[Summary]:
    return [_summary(length, own) for length, own in sorted(trials.items())]


def area_under_curve(scores: Floats, positive: Floats) -> float | None:
    """The chance that a positive outscores a negative, with ties counting half."""
    from scipy.stats import mannwhitneyu

    positives, negatives = scores[positive >= 0.5], scores[positive < 0.5]
    if not (len(positives) and len(negatives)):
        return None
    wins = mannwhitneyu(positives, negatives, method="asymptotic").statistic
    return float(wins / (len(positives) * len(negatives)))


def kendall_tau(first: Floats, second: Floats) -> float | None:
    """τ-b, which allows for ties."""
    from scipy.stats import kendalltau

    if len(set(first)) < 2 or len(set(second)) < 2:
        return None
    return float(kendalltau(first, second).statistic)


def _trial(bank: Bank, name: str, answers: Floats, posterior: Posterior, last: bool) -> Trial:
    pool, given = np.isfinite(answers), list(posterior.answers)
    unseen = pool.copy()
    unseen[given] = False
    total = posterior.total(pool)
    return Trial(
        name,
        float(answers[pool].mean()),
        total,
        frozenset(given),
        float(bank.concepts[given].any(axis=0).mean()),
        np.array([posterior.ahead.chances[unseen], answers[unseen]], dtype=np.float32),
        posterior.out_of_range or posterior.misfit,
        ability_of(bank, total, pool)[0] if last else None,
    )


def _summary(length: int, trials: Sequence[Trial]) -> Summary:
    truths, estimates = np.array([(t.accuracy, t.total.estimate) for t in trials]).T
    overlaps = [len(a.items & b.items) / len(a.items | b.items) for a, b in combinations(trials, 2)]
    return Summary(
        length,
        float(np.abs(estimates - truths).mean()),
        fmean(t.total.low - 1e-9 <= t.accuracy <= t.total.high + 1e-9 for t in trials),
        fmean(t.total.half_width for t in trials),
        kendall_tau(truths, estimates),
        area_under_curve(*np.hstack([t.unseen for t in trials])),
        fmean(t.concept_coverage for t in trials),
        fmean(overlaps) if overlaps else None,
    )
