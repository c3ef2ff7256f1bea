"""A confidence sequence for the total of a finite population, drawn without replacement.

After Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting". To test
a claimed total, bet that each draw will exceed the mean that the claim leaves for the undrawn. If
the claim is true or too high, the game is at best fair, and by Ville's inequality the chance of
ever multiplying the stake by 1/risk is at most `risk`, however often one looks.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

# The stake is split among gamblers who each bet a fixed share of their wealth. Large shares win
# fast when few answers flip, and small ones when the draws are noisy.
_SHARES = 0.9 * (np.arange(16) + 0.5) / 16
_SLACK = 1e-9
_HALVINGS = 20


@dataclass(frozen=True)
class Draws:
    """The first `values` of a random order of `population` values, each from `low` to `high`."""

    values: NDArray[np.float64]
    population: int
    low: float
    high: float
    ever: bool = True
    """What was refuted after the first round stays so. If not, only the last draw is a look."""

    def side_of(self, total: float, risk: float) -> int:
        """1 if the population's total is shown to be above this, -1 if below, and else 0."""
        return int(self._exceeds(total, risk)) - int(self._mirror()._exceeds(-total, risk))

    def bounds(self, risk: float) -> tuple[float, float]:
        """Bounds on the population's total. Each is ever wrong with a chance of at most `risk`."""
        return self._floor(risk), -self._mirror()._floor(risk)

    def _mirror(self) -> "Draws":
        return replace(self, values=-self.values, low=-self.high, high=-self.low)

    def _exceeds(self, total: float, risk: float) -> bool:
        drawn, span = len(self.values), self.high - self.low
        if not drawn:
            return False
        scaled = (self.values - self.low) / span
        owed = (total - self.population * self.low) / span - np.cumsum(scaled)
        if owed[-1] < -_SLACK:  # even if every undrawn value were the lowest
            return True
        expected = (owed + scaled + 2 * _SLACK) / (self.population - np.arange(drawn))
        wealth = np.cumsum(np.log1p(np.outer(_SHARES, scaled / expected - 1)), axis=1)
        first = min(drawn, round_size(0, self.population)) if self.ever else drawn
        # The cap keeps exp finite, and is far above any goal.
        return bool(np.exp(np.minimum(wealth[:, first - 1 :], 600)).mean(axis=0).max() >= 1 / risk)

    def _floor(self, risk: float) -> float:
        """Wealth falls as the claim rises, so the refuted claims are all those below a point."""
        seen, left = math.fsum(self.values), self.population - len(self.values)
        refuted, open_ = seen + left * self.low, seen + left * self.high
        for _ in range(_HALVINGS):
            trial = (refuted + open_) / 2
            refuted, open_ = (trial, open_) if self._exceeds(trial, risk) else (refuted, trial)
        return refuted


def round_size(drawn: int, population: int) -> int:
    """Enough to fill an engine's batches, and a quarter more each time once the sample is large."""
    return max(min(128, max(32, population // 8)), drawn // 4)
