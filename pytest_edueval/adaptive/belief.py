"""What the answers so far say of a test taker: a Gaussian around the most probable point.

Beside the model's own dimensions, a test taker has two rates that no bank can foresee: of lucky
guesses on items beyond it, and of slips on items well within its reach.
"""

from dataclasses import dataclass

import numpy as np

from pytest_edueval.adaptive.models import ALL, ItemModel, Items, sigmoid
from pytest_edueval.adaptive.responses import Floats, Places

# The bank's models have a spread of 1, and a new one is often less like them than they are alike.
PRIOR_SPREAD = 1.5
# Each rate is σ(-6 + 2 x) for a standard normal x: usually nil, and above 6% once in twenty.
_RATE_LOGIT, _RATE_SPREAD = -6.0, 2.0
_RATES = 2
_TOLERANCE, _MOST_STEPS = 1e-2, 50


@dataclass(frozen=True)
class Belief:
    """A normal distribution over a model's abilities, and its rates of guessing and slipping."""

    mean: Floats
    covariance: Floats

    @classmethod
    def prior(cls, model: ItemModel) -> "Belief":
        variances = [PRIOR_SPREAD**2] * model.dimensions + [1.0] * _RATES
        return cls(np.zeros(len(variances)), np.diag(variances))

    @property
    def point(self) -> Floats:
        return self.mean[:-_RATES]

    @property
    def rates(self) -> Floats:
        """Of guesses and of slips."""
        return sigmoid(_RATE_LOGIT + _RATE_SPREAD * self.mean[-_RATES:])


@dataclass(frozen=True)
class Forecast:
    chances: Floats
    slopes: Floats
    """Item by dimension: the gradient of its chance."""

    @property
    def variances(self) -> Floats:
        return self.chances * (1 - self.chances)


def forecast(model: ItemModel, belief: Belief, items: Items = ALL) -> Forecast:
    logits, gradients = model.logits(belief.point, items)
    curve, floor, (guess, slip) = sigmoid(logits), model.guessing[items], belief.rates
    plain = floor + (1 - floor) * curve
    slopes = np.empty((len(logits), len(belief.mean)))
    steepness = (1 - guess - slip) * (1 - floor) * curve * (1 - curve)
    slopes[:, :-_RATES] = gradients * steepness[:, None]
    slopes[:, -2] = (1 - plain) * _RATE_SPREAD * guess * (1 - guess)
    slopes[:, -1] = -plain * _RATE_SPREAD * slip * (1 - slip)
    return Forecast(np.clip(guess + (1 - guess - slip) * plain, 1e-9, 1 - 1e-9), slopes)


def infer(model: ItemModel, items: Places, answers: Floats) -> Belief:
    """Laplace's approximation given all the answers, by Fisher scoring with step halving."""
    start = Belief.prior(model)
    precision = np.linalg.inv(start.covariance)

    def evaluate(mean: Floats) -> tuple[float, Forecast]:
        at = forecast(model, Belief(mean, start.covariance), items)
        fit = answers @ np.log(at.chances) + (1 - answers) @ np.log1p(-at.chances)
        return float(fit - mean @ precision @ mean / 2), at

    mean = start.mean
    best, at = evaluate(mean)
    for _ in range(_MOST_STEPS):
        weighted = at.slopes.T / at.variances
        covariance = np.linalg.inv(weighted @ at.slopes + precision)
        step = covariance @ (weighted @ (answers - at.chances) - precision @ mean)
        step /= max(1.0, np.abs(step).max())
        while np.abs(step).max() > _TOLERANCE:
            if (trial := evaluate(mean + step))[0] > best:
                mean, (best, at) = mean + step, trial
                break
            step /= 2
        else:
            break
    return Belief(mean, covariance)
