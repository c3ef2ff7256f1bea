"""A confidence sequence for the total of a finite population, drawn without replacement.

After Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting". Each draw
gives an unbiased estimate of the total. To test a claimed total, bet that each estimate will exceed
it. If the claim is true or too high, the game is at best fair, and by Ville's inequality the chance
of ever multiplying the stake by 1/risk is at most `risk`, however often one looks.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
_SLACK = 1e-9
_HALVINGS = 24


@dataclass(frozen=True)
class Gamblers:
    """Each always bets one of `shares` of its wealth, and starts with one of `stakes`.

    Large shares win fast when few answers flip, and small ones when the draws are noisy.
    """

    shares: Array
    stakes: Array


_EVENLY_SPREAD = Gamblers(0.9 * (np.arange(16) + 0.5) / 16, np.full(16, 1 / 16))


@dataclass(frozen=True)
class Draws:
    """What each draw said of the population's total, in the order of the draws."""

    estimates: Array
    """Each is unbiased, given the draws before it."""
    floors: Array
    ceilings: Array
    """Each estimate was known to lie between these before its draw."""
    least: float
    most: float
    """The total is certain to lie between these. One of them may be infinite."""
    gamblers: Gamblers
    first_look: int = 1
    """A claim that was refuted after this many draws, or at any later one, stays refuted."""

    def __len__(self) -> int:
        return len(self.estimates)

    def side_of(self, total: float, risk: float) -> int:
        """1 if the population's total is shown to be above this, -1 if below, and else 0."""
        return int(self._exceeds(total, risk)) - int(self._mirror()._exceeds(-total, risk))

    def bounds(self, risk: float) -> tuple[float, float]:
        """Bounds on the population's total. Each is ever wrong with a chance of at most `risk`."""
        return self._lower_bound(risk), -self._mirror()._lower_bound(risk)

    def latest(self) -> "Draws":
        """The same, with a look after the last draw alone. Its bounds follow the estimate."""
        return replace(self, first_look=len(self))

    def _mirror(self) -> "Draws":
        return replace(
            self,
            estimates=-self.estimates,
            floors=-self.ceilings,
            ceilings=-self.floors,
            least=-self.most,
            most=-self.least,
        )

    def _exceeds(self, total: float, risk: float) -> bool:
        if not len(self) or self.least == -math.inf:
            return False
        slack = _SLACK * max(1.0, abs(total))
        if self.least > total + slack:
            return True
        payoffs = np.maximum(self.estimates - self.floors, 0) / (total + 2 * slack - self.floors)
        wealth = np.cumsum(np.log1p(np.outer(self.gamblers.shares, payoffs - 1)), axis=1)
        looks = wealth[:, min(self.first_look, len(self)) - 1 :]
        # The cap keeps exp finite, and is far above any goal.
        return bool((self.gamblers.stakes @ np.exp(np.minimum(looks, 600))).max() >= 1 / risk)

    def _lower_bound(self, risk: float) -> float:
        """Wealth falls as the claim rises, so the refuted claims are all those below a point."""
        if not len(self) or self.least == -math.inf:
            return self.least
        refuted = self.least
        # No bet wins against a claim that is above every estimate.
        open_ = self.most if self.most < math.inf else max(refuted, float(self.estimates.max()))
        for _ in range(_HALVINGS):
            trial = (refuted + open_) / 2
            refuted, open_ = (trial, open_) if self._exceeds(trial, risk) else (refuted, trial)
        return refuted


def uniform_draws(values: Array, population: int, low: float, high: float) -> Draws:
    """The first `values` of a random order of `population` values, each from `low` to `high`."""
    before, undrawn = sums_before(values), population - np.arange(len(values))
    seen, left = math.fsum(values), population - len(values)
    return Draws(
        before + values * undrawn,
        before + low * undrawn,
        before + high * undrawn,
        seen + left * low,
        seen + left * high if left else seen,
        _EVENLY_SPREAD,
        round_size(0, population),
    )


def sums_before(values: Array) -> Array:
    """At each place, the sum of the values before it."""
    return np.cumsum(values) - values


def round_size(drawn: int, population: int) -> int:
    """Enough to fill an engine's batches, and a quarter more each time once the sample is large."""
    return max(min(128, max(32, population // 8)), drawn // 4)
