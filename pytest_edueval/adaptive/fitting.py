"""From responses to a bank, with intervals calibrated by cross-validation."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from pytest_edueval.adaptive.bank import Bank, Calibration, Reference
from pytest_edueval.adaptive.concepts import concept_matrix, concepts_of
from pytest_edueval.adaptive.fit_logistic import DIMENSIONS, fit_logistic
from pytest_edueval.adaptive.fit_neural import fit_neural
from pytest_edueval.adaptive.models import ItemModel, Kind, chances
from pytest_edueval.adaptive.responses import Responses, folds_of
from pytest_edueval.adaptive.simulation import replay
from pytest_edueval.adaptive.strategies import DEFAULT, Strategy, strategies_for
from pytest_edueval.core.errors import DataError
from pytest_edueval.core.hashing import draw

LENGTHS = (10, 25, 50, 100, 200, 400)
FEWEST_TO_CALIBRATE = 19  # with fewer, the 95th percentile lies beyond the worst of them
_FOLDS = 5
# A larger matrix is cross-validated on a random part of its items, though never on a small one.
_MOST_CELLS, _FEWEST_ITEMS = 500_000, 2000
# The most models that take a strategy's test, and its greatest length. This bounds a fit's time.
_DEFAULT_TRIAL, _OTHER_TRIAL = (200, 400), (40, 200)


def fit_bank(
    responses: Responses,
    kind: Kind = "mirt",
    dimensions: int = DIMENSIONS,
    strategies: Sequence[Strategy] | None = None,
) -> tuple[Bank, list[str]]:
    """A bank calibrated for `strategies` (default: all that suit it), and warnings about it."""
    taken = np.isfinite(responses.values)
    if not taken.any():
        raise DataError("; ".join(("the inputs hold no responses", *responses.notes)) + ".")
    notes = list(responses.notes)
    active, asked = taken.sum(axis=1) > 0, taken.sum(axis=0) > 0
    for what, kept in (("models", active), ("items", asked)):
        if not kept.all():
            notes.append(f"{np.sum(~kept):,} of the {what} have no responses, and are left out")
    items = [item for item, kept in zip(responses.items, asked, strict=True) if kept]
    responses = responses.of_models(active).of_items(items)
    names, matrix = concepts_of(responses)
    labels = {
        i: tuple(names[n] for n in row.nonzero()[0]) for i, row in zip(items, matrix, strict=True)
    }
    responses = replace(responses, concepts=labels)

    bank, converged = _fit(responses, kind, dimensions)
    if not converged:
        notes.append("the fit had not converged when it was stopped")
    wanted = strategies_for(kind) if strategies is None else strategies
    bank = replace(bank, calibration=_cross_validate(responses, kind, dimensions, wanted))
    if len(responses.models) < FEWEST_TO_CALIBRATE:
        notes.append(
            f"calibrating the intervals takes {FEWEST_TO_CALIBRATE} models, and there are "
            f"{len(responses.models)}. Estimates will be rough, and their intervals wide"
        )
    return bank, notes


def conformal_scale(ratios: Sequence[float]) -> float | None:
    """The ⌈0.95 (m + 1)⌉-th smallest of m ratios: a new one exceeds it at most once in twenty."""
    rank = math.ceil(19 * (len(ratios) + 1) / 20)
    return sorted(ratios)[rank - 1] if rank <= len(ratios) else None


def _fit(responses: Responses, kind: Kind, dimensions: int) -> tuple[Bank, bool]:
    values, taken = responses.values, np.isfinite(responses.values)
    names, concepts = concept_matrix([responses.concepts[item] for item in responses.items])
    model: ItemModel
    if kind == "ncd":
        (model, points), converged = fit_neural(values, concepts), True
    else:
        fitted = fit_logistic(values, kind, dimensions)
        model, points, converged = fitted.model, fitted.points, fitted.converged
    filled = values.copy()
    for row in np.flatnonzero(~taken.all(axis=1)):
        filled[row, ~taken[row]] = chances(model, points[row], np.flatnonzero(~taken[row]))
    references = tuple(
        Reference(name, float(row.mean()), int(own.sum()))
        for name, row, own in zip(responses.models, filled, taken, strict=True)
    )
    rates, counts = filled.mean(axis=0), taken.sum(axis=0, dtype=float)
    bank = Bank(
        responses.items, model, names, concepts, rates, counts, references, responses.origin
    )
    return bank, converged


def _cross_validate(
    responses: Responses, kind: Kind, dimensions: int, strategies: Sequence[Strategy]
) -> dict[str, tuple[Calibration, ...]]:
    """Test each model on a bank that was fitted without its organisation."""
    models = responses.models
    if len(models) < _FOLDS or not strategies:
        return {}
    if len(responses.items) > (size := max(_FEWEST_ITEMS, _MOST_CELLS // len(models))):
        responses = responses.of_items(sorted(responses.items, key=draw)[:size])
    folds = folds_of(models, _FOLDS)
    turns = np.argsort(np.argsort([draw(name) for name in models]))
    found: dict[str, dict[int, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    for fold in range(_FOLDS):
        bank, _ = _fit(responses.of_models(folds != fold), kind, dimensions)
        for row in np.flatnonzero(folds == fold):
            answers = responses.values[row]
            pool = np.isfinite(answers)
            for strategy in strategies:
                most, longest = _DEFAULT_TRIAL if strategy.name == DEFAULT else _OTHER_TRIAL
                lengths = [n for n in LENGTHS if n < pool.sum() and n <= longest]
                if turns[row] >= most or not lengths:
                    continue
                standings = replay(bank, strategy, answers, lengths, draw(models[row]))
                for length, posterior in standings.items():
                    right, deviation = (
                        posterior.moments(pool)
                        if strategy.adaptive
                        else (posterior.total(pool).right, math.inf)
                    )
                    miss = abs(right - float(np.nansum(answers)))
                    found[strategy.name][length].append((miss / pool.sum(), miss / deviation))
    return {
        strategy.name: tuple(
            Calibration(
                length,
                len(misses),
                fmean(error for error, _ in misses),
                conformal_scale([ratio for _, ratio in misses]) if strategy.adaptive else None,
            )
            for length, misses in sorted(found[strategy.name].items())
        )
        for strategy in strategies
    }
