"""Fitting NCD by Adam on the cross-entropy, in NumPy."""

from itertools import pairwise

import numpy as np

from pytest_edueval.adaptive.models import Network, Neural, sigmoid
from pytest_edueval.adaptive.responses import Floats, Places

_HIDDEN = (128, 64)
_DROPOUT = 0.5
_BATCH, _EPOCHS, _FEWEST_STEPS = 512, 6, 500
_RATE = 0.02
_MOST_DISCRIMINATION = 10.0


def fit_neural(values: Floats, concepts: Floats, seed: int = 0) -> tuple[Neural, Floats]:
    """The model, and each test taker's point. `values` has NaN for a missing response."""
    rng = np.random.default_rng(seed)
    takers, items = np.nonzero(np.isfinite(values))
    answers = values[takers, items].astype(np.float32)
    learner = _Learner(values, concepts, rng)
    steps = max(_FEWEST_STEPS, _EPOCHS * len(answers) // _BATCH)
    optimiser = _Adam(learner.parameters)
    for step in range(steps):
        batch = rng.integers(len(answers), size=_BATCH)
        gradients = learner.gradients(takers[batch], items[batch], answers[batch])
        optimiser.step(gradients, _RATE * (1 - step / steps))
        for weight in learner.weights:
            np.maximum(weight, 0, out=weight)
    return learner.finish()


class _Learner:
    """Hidden units are centred on 0 while it learns, or weights that are all positive saturate."""

    def __init__(self, values: Floats, concepts: Floats, rng: np.random.Generator) -> None:
        self._rng, self._concepts = rng, concepts
        self._responses = np.isfinite(values).sum()
        sizes = [concepts.shape[1], *_HIDDEN, 1]
        # Starting from pass rates leaves the network only the shape of the curve to find.
        self._skill = _logits_of_means(values, axis=1).repeat(sizes[0], axis=1)
        self._difficulty = -_logits_of_means(values, axis=0).repeat(sizes[0], axis=1)
        self._sharpness = np.zeros(len(concepts), np.float32)
        self.weights = [  # Xavier-normal
            np.abs(rng.normal(0, np.sqrt(2 / (a + b)), (a, b))).astype(np.float32)
            for a, b in pairwise(sizes)
        ]
        self._biases = [np.zeros(size, np.float32) for size in sizes[1:]]
        self.parameters = [
            self._skill,
            self._difficulty,
            self._sharpness,
            *self.weights,
            *self._biases,
        ]

    def gradients(self, takers: Places, items: Places, answers: Floats) -> list[Floats]:
        """Of the batch's mean loss, in the order of `parameters`."""
        mastery, difficulty = sigmoid(self._skill[takers]), sigmoid(self._difficulty[items])
        sharpness = sigmoid(self._sharpness[items])
        scale = _MOST_DISCRIMINATION * sharpness[:, None] * self._concepts[items]
        layers, slopes = [scale * (mastery - difficulty)], []
        for weight, bias in zip(self.weights[:-1], self._biases, strict=False):
            units = sigmoid(layers[-1] @ weight + bias)
            kept = self._rng.random(units.shape, np.float32) >= _DROPOUT
            scaled = kept * np.float32(1 / (1 - _DROPOUT))
            layers.append((units - 0.5) * scaled)
            slopes.append(units * (1 - units) * scaled)
        chances = sigmoid(layers[-1] @ self.weights[-1] + self._biases[-1])
        error = (chances - answers[:, None]) / len(answers)
        weights: list[Floats] = []
        biases: list[Floats] = []
        for weight, layer in zip(self.weights[::-1], layers[::-1], strict=True):
            weights.insert(0, layer.T @ error)
            biases.insert(0, error.sum(0))
            error = error @ weight.T * (slopes.pop() if slopes else 1)
        # Standard normal priors keep an item that few models took from fitting their noise.
        own = [each / np.float32(self._responses) for each in self.parameters[:3]]
        np.add.at(own[0], takers, error * scale * mastery * (1 - mastery))
        np.add.at(own[1], items, -error * scale * difficulty * (1 - difficulty))
        np.add.at(own[2], items, (error * layers[0]).sum(1) * (1 - sharpness))
        return [*own, *weights, *biases]

    def finish(self) -> tuple[Neural, Floats]:
        """Fold the centring into the biases, and standardise the test takers."""
        weights = tuple(weight.astype(float) for weight in self.weights)
        shifts = [0.0, *(0.5 * weight.sum(0) for weight in weights[1:])]
        biases = tuple(b.astype(float) - s for b, s in zip(self._biases, shifts, strict=True))
        skill = self._skill.astype(float)
        centre = skill.mean(0)
        covariance = (skill - centre).T @ (skill - centre) / len(skill)
        values, vectors = np.linalg.eigh(covariance + np.eye(len(centre)) / len(skill))
        axes = (vectors * np.sqrt(values) * np.where(vectors.sum(0) < 0, -1, 1))[:, ::-1]
        model = Neural(
            self._concepts,
            sigmoid(self._difficulty.astype(float)) * self._concepts,
            _MOST_DISCRIMINATION * sigmoid(self._sharpness.astype(float)),
            Network(weights, biases),
            centre,
            axes,
        )
        return model, np.linalg.solve(axes, (skill - centre).T).T


class _Adam:
    def __init__(self, parameters: list[Floats]) -> None:
        self._state = [(each, np.zeros_like(each), np.zeros_like(each)) for each in parameters]
        self._steps = 0

    def step(self, gradients: list[Floats], rate: float) -> None:
        self._steps += 1
        rate *= (1 - 0.999**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for (value, mean, square), gradient in zip(self._state, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            value -= rate * mean / (np.sqrt(square) + 1e-8)


def _logits_of_means(values: Floats, axis: int) -> Floats:
    """As a column."""
    right, taken = np.nansum(values, axis), np.isfinite(values).sum(axis)
    return np.asarray(np.log((right + 1) / (taken - right + 1)) / 2, dtype=np.float32)[:, None]
