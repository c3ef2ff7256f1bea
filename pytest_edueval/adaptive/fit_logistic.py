"""Fitting IRT and MIRT by variational EM.

Every item and every test taker has a Gaussian posterior, and the two sides take Newton
steps in turn. The items' prior is learnt from the items (empirical Bayes), which shrinks away any
dimension that the data does not support. The test takers fix the scale: mean 0, covariance I.
"""

import numpy as np

from pytest_edueval.adaptive.fit_guessing import add_guessing
from pytest_edueval.adaptive.models import Fitted, Kind, Logistic, sigmoid
from pytest_edueval.adaptive.responses import Floats

DIMENSIONS = 12
_TOLERANCE = 1e-4  # on the mean change of a predicted chance in one round
_MOST_ROUNDS = 300
_FAINTEST = 0.04  # the root mean square of loadings below which a dimension is dropped
_PRIOR_ITEMS = 10  # the starting prior counts as this many items, which steadies a small bank's


def fit_logistic(values: Floats, kind: Kind, dimensions: int = DIMENSIONS) -> Fitted:
    """`values` is test taker by item, with NaN for a missing response."""
    fit = _Fit(values, kind)
    converged = fit.converge()
    if kind == "mirt" and (more := min(dimensions, len(values) - 1) - 1) > 0:
        fit.add_dimensions(more)
        fit.converge(10 * _TOLERANCE)
        fit.drop_faint_dimensions()
        converged = fit.converge()
    model = Logistic(kind, fit.items[:, 1:], fit.items[:, 0], np.zeros(len(fit.items)))
    if kind == "3pl":
        return add_guessing(values, model)
    return Fitted(model, fit.takers[:, 1:], converged)


class _Fit:
    """A logit is `takers @ items.T`: a taker is (1, point), and an item (intercept, loadings)."""

    def __init__(self, values: Floats, kind: Kind) -> None:
        self._kind = kind
        # Single precision is ample for the large arrays, and twice as fast.
        self._taken = np.isfinite(values).astype(np.float32)
        self._right = np.nan_to_num(values).astype(np.float32)
        count, size = values.shape
        start = self._logit_of_mean(axis=1)
        start = (start - start.mean()) / (start.std() or 1.0)
        self.takers = np.column_stack([np.ones(count), start])
        self.items = np.column_stack([self._logit_of_mean(axis=0), np.ones(size)])
        self._takers_spread, self._items_spread = np.zeros((count, 2, 2)), np.zeros((size, 2, 2))
        self._first_mean, self._first_variances = np.array([0.0, 1.0]), np.array([4.0, 0.49])
        self._mean, self._covariance = self._first_mean, np.diag(self._first_variances)

    def converge(self, tolerance: float = _TOLERANCE) -> bool:
        before = self._curve()
        for _ in range(_MOST_ROUNDS):
            self._step_items(before)
            self._step_takers(self._curve())
            self._standardise()
            self._learn_prior()
            after = self._curve()
            if np.abs(after - before).mean() < tolerance:
                return True
            before = after
        return False

    def add_dimensions(self, more: int) -> None:
        """Start them at the principal components of what one dimension leaves unexplained."""
        residuals = self._scores(self._curve())[0].astype(float)
        components = np.linalg.eigh(residuals @ residuals.T)[1][:, : -more - 1 : -1]
        self.takers = np.column_stack([self.takers, components * np.sqrt(len(components))])
        self.items = np.pad(self.items, ((0, 0), (0, more)))
        self._takers_spread = np.pad(self._takers_spread, ((0, 0), (0, more), (0, more)))
        self._first_mean = np.pad(self._first_mean, (0, more))
        self._first_variances = np.pad(self._first_variances, (0, more), constant_values=0.25)
        self._mean = np.pad(self._mean, (0, more))
        self._covariance = np.diag([*np.diag(self._covariance), *self._first_variances[2:]])

    def drop_faint_dimensions(self) -> None:
        """Turn the later axes to the principal components of the loadings, and keep the strong."""
        later = self.items[:, 2:]
        squares, axes = np.linalg.eigh(later.T @ later / len(later))
        axes = axes[:, squares > _FAINTEST**2][:, ::-1]
        turn = np.pad(axes, ((2, 0), (2, 0)))
        turn[:2, :2] = np.eye(2)
        self.takers, self.items, self._mean = (
            self.takers @ turn,
            self.items @ turn,
            self._mean @ turn,
        )
        self._takers_spread = turn.T @ self._takers_spread @ turn
        self._covariance = turn.T @ self._covariance @ turn
        self._first_mean = self._first_mean[: turn.shape[1]]
        self._first_variances = self._first_variances[: turn.shape[1]]

    def _logit_of_mean(self, axis: int) -> Floats:
        right, taken = self._right.sum(axis, dtype=float), self._taken.sum(axis, dtype=float)
        return np.asarray(np.log((right + 0.5) / (taken - right + 0.5)))

    def _curve(self) -> Floats:
        return sigmoid(self.takers.astype(np.float32) @ self.items.T.astype(np.float32))

    def _scores(self, curve: Floats) -> tuple[Floats, Floats]:
        """Each response's score and Fisher information, for its logit."""
        return self._right - self._taken * curve, self._taken * curve * (1 - curve)

    def _step_items(self, curve: Floats) -> None:
        scores, information = self._scores(curve)
        gradient, precision = _expected(
            scores.T, information.T, self.items, self.takers, self._takers_spread
        )
        prior = np.linalg.inv(self._covariance)
        # Under 1PL the slope is shared, and moves only as the scale is standardised.
        free = slice(0, 1 if self._kind == "1pl" else None)
        gradient = (gradient - (self.items - self._mean) @ prior)[:, free]
        self._items_spread = np.zeros_like(precision)
        spread = self._items_spread[:, free, free] = np.linalg.inv(
            (precision + prior)[:, free, free]
        )
        self.items[:, free] += _step(spread, gradient)

    def _step_takers(self, curve: Floats) -> None:
        gradient, precision = _expected(
            *self._scores(curve), self.takers, self.items, self._items_spread
        )
        spread = np.linalg.inv(precision[:, 1:, 1:] + np.eye(gradient.shape[1] - 1))
        self._takers_spread[:, 1:, 1:] = spread
        self.takers[:, 1:] += _step(spread, gradient[:, 1:] - self.takers[:, 1:])

    def _standardise(self) -> None:
        """Change the basis, which leaves every logit as it is, and the first axis where it is."""
        if len(self.takers) < 3:
            return
        moments = self.takers.T @ self.takers / len(self.takers) + self._takers_spread.mean(0)
        root = np.linalg.cholesky(moments)
        inverse = np.linalg.inv(root)
        self.takers, self.items = self.takers @ inverse.T, self.items @ root
        self._takers_spread = inverse @ self._takers_spread @ inverse.T
        self._items_spread = root.T @ self._items_spread @ root

    def _learn_prior(self) -> None:
        weight = len(self.items) + _PRIOR_ITEMS
        self._mean = (self.items.sum(0) + _PRIOR_ITEMS * self._first_mean) / weight
        centred = self.items - self._mean
        scatter = centred.T @ centred + self._items_spread.sum(0)
        self._covariance = (scatter + _PRIOR_ITEMS * np.diag(self._first_variances)) / weight


def _step(spread: Floats, gradient: Floats) -> Floats:
    """Newton's step, at most 1 long."""
    step = np.einsum("nab,nb->na", spread, gradient)
    return np.asarray(step / np.maximum(1.0, np.linalg.norm(step, axis=1, keepdims=True)))


def _expected(
    scores: Floats, information: Floats, own: Floats, others: Floats, spread: Floats
) -> tuple[Floats, Floats]:
    """The log-likelihood's gradient and precision for one side, averaged over the other's spread.

    To second order, E[log-likelihood] = log-likelihood - ½ Σ information × Var(logit).
    """
    size = others.shape[1]

    def weighted(matrices: Floats) -> Floats:
        flat = matrices.reshape(len(others), -1).astype(np.float32)
        return np.asarray(information @ flat, dtype=float).reshape(-1, size, size)

    blur = weighted(spread)
    gradient = scores @ others.astype(np.float32) - np.einsum("nab,nb->na", blur, own)
    return gradient, weighted(others[:, :, None] * others[:, None, :]) + blur
