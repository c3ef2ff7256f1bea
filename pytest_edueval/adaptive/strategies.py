"""Rules for choosing the next items.

A rule yields one round's items in order. No answer arrives within a round, but a rule that can
allows for the items that it has already yielded.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pytest_edueval.adaptive.belief import PRIOR_SPREAD, Belief, forecast
from pytest_edueval.adaptive.models import KINDS, ItemModel, Kind, chances, sigmoid
from pytest_edueval.adaptive.responses import Floats, Places
from pytest_edueval.core.errors import UsageError, unknown

DEFAULT = "mixed"
PROBE_EVERY = 4
MAAT_SHORTLIST = 10
_IRT: tuple[Kind, ...] = ("1pl", "2pl", "3pl")
_ALIASES = {"dopt": "d-opt", "mirt-v": "variance"}


@dataclass(frozen=True)
class SelectionState:
    """`given` and `free` are live: each item that a rule yields is entered before it goes on."""

    model: ItemModel
    belief: Belief
    given: Sequence[int]
    free: NDArray[np.bool_]
    concepts: Floats
    """Item by concept, 0 or 1."""
    shuffled: Places
    spread: Places
    """An order of which every beginning is spread evenly from the hardest items to the easiest."""

    def best(self, merit: Floats) -> int:
        return int(np.argmax(np.where(self.free, merit, -np.inf)))

    def first_free(self, order: Places) -> int:
        return int(order[np.argmax(self.free[order])])


@dataclass(frozen=True)
class Strategy:
    name: str
    choose: Callable[[SelectionState], Iterator[int]]
    kinds: tuple[Kind, ...] = KINDS
    adaptive: bool = True
    """Otherwise it draws a fair sample, whose mean is the estimate."""


def _random(now: SelectionState) -> Iterator[int]:
    while True:
        yield now.first_free(now.shuffled)


def _stratified(now: SelectionState) -> Iterator[int]:
    while True:
        yield now.first_free(now.spread)


def _mfi(now: SelectionState) -> Iterator[int]:
    """Fisher information: a²p(1-p), less what guessing takes under 3PL."""
    logits, slopes = now.model.logits(now.belief.point)
    p = _inside(chances(now.model, now.belief.point))
    information = (slopes[:, 0] * sigmoid(logits)) ** 2 * (1 - p) / p
    while True:
        yield now.best(information)


def _kli(now: SelectionState) -> Iterator[int]:
    """KL(p(θ̂) ‖ p(t)), averaged over t in the cube θ̂ ± 3/√n."""
    logits, slopes = now.model.logits(now.belief.point)
    nodes = _cube(now.model.dimensions) * 3 / np.sqrt(max(len(now.given), 1))
    floor, shifted = now.model.guessing.astype(np.float32), logits + nodes @ slopes.T
    p, q = (_inside(floor + (1 - floor) * sigmoid(z.astype(np.float32))) for z in (logits, shifted))
    divergence = p * np.log(p / q).mean(0) + (1 - p) * np.log((1 - p) / (1 - q)).mean(0)
    while True:
        yield now.best(divergence)


@cache
def _cube(dimensions: int, count: int = 32) -> Floats:
    """Fixed nodes in [-1, 1]ᵈ. Each axis gets every midpoint once, in a Latin hypercube."""
    midpoints = (np.arange(count) + 0.5) * 2 / count - 1
    if dimensions == 1:
        return midpoints[:, None]
    rng = np.random.default_rng(0)
    nodes = np.column_stack([rng.permutation(midpoints) for _ in range(dimensions)])
    nodes = np.vstack([nodes, -nodes])
    # The divergence is nearly quadratic, so it is the cube's covariance, I/3, that must be exact.
    values, vectors = np.linalg.eigh(3 * nodes.T @ nodes / len(nodes))
    return np.asarray(nodes @ (vectors / np.sqrt(np.maximum(values, 1e-9))) @ vectors.T)


def _d_opt(now: SelectionState) -> Iterator[int]:
    """det(F + v aaᵀ) = det(F) (1 + v aᵀF⁻¹a), where F starts from the prior's precision."""
    logits, slopes = now.model.logits(now.belief.point)
    p = sigmoid(logits)
    scaled = slopes * np.sqrt(p * (1 - p))[:, None]
    given = scaled[list(now.given)]
    inverse = np.linalg.inv(np.eye(scaled.shape[1]) / PRIOR_SPREAD**2 + given.T @ given)
    gains = np.einsum("nk,nk->n", scaled @ inverse, scaled)
    while True:
        yield (item := now.best(gains))
        direction = inverse @ scaled[item] / np.sqrt(1 + gains[item])  # Sherman and Morrison
        inverse = inverse - np.outer(direction, direction)
        gains = gains - (scaled @ direction) ** 2


def _maat(now: SelectionState) -> Iterator[int]:
    """Of the items with the greatest expected model change, the one that adds most coverage."""
    logits, slopes = now.model.logits(now.belief.point)
    # A gradient step is σ(1-p)‖∇‖/p long after a right answer, and σ‖∇‖ after a wrong one.
    p = chances(now.model, now.belief.point)
    ranked = np.argsort(-2 * sigmoid(logits) * (1 - p) * np.linalg.norm(slopes, axis=1))
    while True:
        shortlist = ranked[now.free[ranked]][:MAAT_SHORTLIST]
        counts = now.concepts[list(now.given)].sum(0, dtype=float)
        gains = now.concepts[shortlist] @ (1 / ((counts + 1) * (counts + 2)))  # of c / (c + 1)
        yield int(shortlist[np.argmax(gains)])


def _variance(now: SelectionState, probe_every: int = 0) -> Iterator[int]:
    """The item whose answer most reduces the variance of the total over the items left.

    With chances linear in the belief, that is Cov(total, answer)² / Var(answer).
    """
    ahead, covariance = forecast(now.model, now.belief), now.belief.covariance
    slopes, noise = ahead.slopes, ahead.variances
    shared = slopes @ (covariance @ (now.free @ slopes))
    own = np.einsum("nk,nk->n", slopes @ covariance, slopes)
    while True:
        if probe_every and (len(now.given) + 1) % probe_every == 0:
            item = now.first_free(now.spread)
        else:
            item = now.best((shared + noise) ** 2 / (own + noise))
        yield item
        # Condition on that answer, whatever it will be, and take the item out of the total.
        direction, variance = covariance @ slopes[item], own[item] + noise[item]
        overlap = slopes @ direction
        shared = shared - overlap * (shared[item] + noise[item]) / variance
        own = own - overlap**2 / variance
        covariance = covariance - np.outer(direction, direction) / variance


def _mixed(now: SelectionState) -> Iterator[int]:
    """`variance`, with stratified items among its own, to show the guesses and slips."""
    return _variance(now, PROBE_EVERY)


def _inside(p: Floats) -> Floats:
    return np.clip(p, 1e-6, 1 - 1e-6)


STRATEGIES = {
    strategy.name: strategy
    for strategy in (
        Strategy("mixed", _mixed),
        Strategy("variance", _variance),
        Strategy("mfi", _mfi, _IRT),
        Strategy("kli", _kli, _IRT),
        Strategy("d-opt", _d_opt, ("mirt",)),
        Strategy("mkli", _kli, ("mirt",)),
        Strategy("maat", _maat),
        Strategy("stratified", _stratified, adaptive=False),
        Strategy("random", _random, adaptive=False),
    )
}


def strategies_for(kind: Kind) -> list[Strategy]:
    return [strategy for strategy in STRATEGIES.values() if kind in strategy.kinds]


def find_strategy(name: str | None, kind: Kind | None = None) -> Strategy:
    """The default if `name` is None. With `kind`, it must suit a bank of that kind."""
    name = (name or DEFAULT).lower().replace("_", "-")
    if not (strategy := STRATEGIES.get(_ALIASES.get(name, name))):
        raise unknown("strategy", name, STRATEGIES)
    if kind and kind not in strategy.kinds:
        others = ", ".join(each.name for each in strategies_for(kind))
        raise UsageError(
            f"the strategy {strategy.name} does not fit this {kind} bank. Choose from {others}, "
            f"or fit a bank with `edueval irt fit --model {strategy.kinds[-1]}`."
        )
    return strategy
