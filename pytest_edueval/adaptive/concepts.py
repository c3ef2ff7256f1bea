"""The concepts of a bank's items: those given, else subjects in the ids, else clusters."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from pytest_edueval.adaptive.responses import Floats, Responses

_CLUSTERS = 8
_FEWEST_ITEMS = 3  # a concept on average. With one item each, coverage ties and NCD learns nothing
_NUMBERED = re.compile(r"(.+?)(?:[-_/](?:test|val|valid|dev|train))?[-_/]#?\d+")


def concepts_of(responses: Responses) -> tuple[tuple[str, ...], Floats]:
    """Their names, and an item-by-concept matrix of 0 and 1."""
    items = responses.items
    subjects = {item: (match[1],) for item in items if (match := _NUMBERED.fullmatch(item))}
    for known in (responses.concepts, subjects):
        labels = [known.get(item) or ("other",) for item in items]
        if 1 < len({name for each in labels for name in each}) <= len(items) / _FEWEST_ITEMS:
            return concept_matrix(labels)
    return concept_matrix([(f"cluster-{n + 1}",) for n in _clusters(responses.values)])


def concept_matrix(labels: Sequence[Sequence[str]]) -> tuple[tuple[str, ...], Floats]:
    names = tuple(sorted({name for each in labels for name in each}))
    column: Mapping[str, int] = {name: place for place, name in enumerate(names)}
    matrix = np.zeros((len(labels), len(names)), dtype=np.float32)
    for row, each in enumerate(labels):
        matrix[row, [column[name] for name in each]] = 1
    return names, matrix


def _clusters(values: Floats) -> list[int]:
    """Each item goes with the principal component of the residuals that it follows most."""
    count = min(_CLUSTERS, len(values) - 1, values.shape[1] // (4 * _FEWEST_ITEMS))
    if count < 2:
        return [0] * values.shape[1]
    residuals = values - np.nanmean(values, axis=0)
    residuals = np.nan_to_num(residuals - np.nanmean(residuals, axis=1, keepdims=True))
    components = np.linalg.eigh(residuals @ residuals.T)[1][:, : -count // 2 - 1 : -1]
    loadings = residuals.T @ components
    loadings /= np.maximum(loadings.std(axis=0), 1e-9)
    return [int(n) for n in np.hstack([loadings, -loadings]).argmax(axis=1)]
