"""Fitting 3PL by Bock and Aitkin's EM.

Under guessing, a weak test taker's ability has a skewed posterior. A Gaussian in its place hides
much of the guessing, so ability is summed over a grid.
"""

import numpy as np

from pytest_edueval.adaptive.models import Fitted, Logistic, sigmoid
from pytest_edueval.adaptive.responses import Floats

_NODES = np.linspace(-4.5, 4.5, 91)
_TOLERANCE = 1e-4  # on the mean change of a predicted chance in one round
_MOST_ROUNDS = 300
# The priors of the intercept, the slope and the guessing factor's logit. The slope's is centred on
# the mean slope. The last leaves room for a leaked item: 95% of it lies from 0.01 to 0.75.
_VARIANCES = np.array([4.0, 0.49, 2.0])
_GUESSING_LOGIT = -1.7


def add_guessing(values: Floats, start: Logistic) -> Fitted:
    """`start` is a 2PL fit of the same responses."""
    right = np.nan_to_num(values)
    wrong = np.isfinite(values) - right
    logits = np.full(len(start.intercepts), _GUESSING_LOGIT)
    items = np.column_stack([start.intercepts, start.loadings[:, 0], logits])
    before, converged = np.zeros(values.shape), False
    for _ in range(_MOST_ROUNDS):
        curve, guessing = sigmoid(items[:, 0] + np.outer(_NODES, items[:, 1])), sigmoid(items[:, 2])
        chances = np.clip(guessing + (1 - guessing) * curve, 1e-9, 1 - 1e-9)
        fits = right @ np.log(chances).T + wrong @ np.log1p(-chances).T - _NODES**2 / 2
        weights = np.exp(fits - fits.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        after = weights @ chances
        if converged := bool(np.abs(after - before).mean() < _TOLERANCE):
            break
        before = after
        items += _step(items, curve, chances, weights.T @ right, weights.T @ (right + wrong))
    # The test takers fix the scale: mean 0 and variance 1.
    shares, points = weights.mean(axis=0), weights @ _NODES
    mean = shares @ _NODES if len(values) > 2 else 0.0
    spread = np.sqrt(shares @ (_NODES - mean) ** 2) if len(values) > 2 else 1.0
    intercepts, slopes = items[:, 0] + items[:, 1] * mean, items[:, 1:2] * spread
    model = Logistic("3pl", slopes, intercepts, sigmoid(items[:, 2]))
    return Fitted(model, (points[:, None] - mean) / spread, converged)


def _step(items: Floats, curve: Floats, chances: Floats, right: Floats, taken: Floats) -> Floats:
    """Fisher scoring on the expected counts at each node, damped since it can overshoot."""
    guessing = sigmoid(items[:, 2])
    steepness = (1 - guessing) * curve * (1 - curve)
    slopes = np.stack(
        [steepness, steepness * _NODES[:, None], guessing * (1 - guessing) * (1 - curve)], axis=-1
    )
    weighted = slopes / (chances * (1 - chances))[..., None]
    centre = np.array([0.0, (items[:, 1].sum() + 1) / (len(items) + 1), _GUESSING_LOGIT])
    gradient = np.einsum("qn,qna->na", right - taken * chances, weighted)
    information = (weighted * taken[..., None]).transpose(1, 2, 0) @ slopes.transpose(1, 0, 2)
    pull = gradient - (items - centre) / _VARIANCES
    step = 0.6 * np.linalg.solve(information + np.diag(1 / _VARIANCES), pull[..., None])[..., 0]
    return np.asarray(step / np.maximum(1.0, np.linalg.norm(step, axis=1, keepdims=True)))
