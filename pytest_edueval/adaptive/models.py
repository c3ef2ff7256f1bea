"""Psychometric models: the chance that a test taker gets each item right.

In all of them a test taker is a point, and p = c + (1 - c) σ(logit). The models that a bank was
fitted from have mean 0 and covariance I.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from pytest_edueval.adaptive.responses import Floats, Places

Kind = Literal["1pl", "2pl", "3pl", "mirt", "ncd"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Items = Places | slice
ALL = slice(None)


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))  # unlike exp, tanh cannot overflow


@dataclass(frozen=True)
class Logistic:
    """IRT and MIRT: logit = loadings · point + intercept. The intercept measures easiness."""

    kind: Kind
    loadings: Floats
    intercepts: Floats
    guessing: Floats

    @property
    def dimensions(self) -> int:
        return int(self.loadings.shape[1])

    def logits(self, point: Floats, items: Items = ALL) -> tuple[Floats, Floats]:
        """Each item's logit, and its gradient at the point."""
        loadings = self.loadings[items]
        return loadings @ point + self.intercepts[items], loadings


@dataclass(frozen=True)
class Fitted:
    model: Logistic
    points: Floats
    """Where each test taker stands."""
    converged: bool


@dataclass(frozen=True)
class Network:
    """Dense layers. Their weights are never negative, so more mastery never lowers a chance."""

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]


@dataclass(frozen=True)
class Neural:
    """NCD (Wang et al., 2020): a network of discrimination × (mastery - difficulty) by concept."""

    concepts: Floats
    """Item by concept, 0 or 1."""
    difficulty: Floats
    discrimination: Floats
    network: Network
    centre: Floats
    axes: Floats
    """Mastery is σ(centre + axes · point)."""
    kind: Kind = "ncd"

    @property
    def dimensions(self) -> int:
        return int(self.axes.shape[1])

    @property
    def guessing(self) -> Floats:
        return np.zeros_like(self.discrimination)

    def mastery(self, point: Floats) -> Floats:
        return sigmoid(self.centre + self.axes @ point)

    def logits(self, point: Floats, items: Items = ALL) -> tuple[Floats, Floats]:
        weights, biases = self.network.weights, self.network.biases
        mastery = self.mastery(point)
        scale = self.discrimination[items, None] * self.concepts[items]
        layers: list[Floats] = [scale * (mastery - self.difficulty[items])]
        for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
            layers.append(sigmoid(layers[-1] @ weight + bias))
        gradient = weights[-1].T
        for weight, layer in zip(weights[-2::-1], layers[:0:-1], strict=True):
            gradient = (gradient * layer * (1 - layer)) @ weight.T
        logits = (layers[-1] @ weights[-1] + biases[-1])[:, 0]
        return logits, (gradient * scale * mastery * (1 - mastery)) @ self.axes


ItemModel = Logistic | Neural


def chances(model: ItemModel, point: Floats, items: Items = ALL) -> Floats:
    guessing = model.guessing[items]
    return guessing + (1 - guessing) * sigmoid(model.logits(point, items)[0])
