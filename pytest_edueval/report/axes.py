"""Linear scales with round ticks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Axis:
    ticks: tuple[float, ...]
    """Evenly spaced. The first and the last are the ends of the axis."""

    def share(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1."""
        low, high = self.ticks[0], self.ticks[-1]
        return min(1.0, max(0.0, (value - low) / (high - low)))


def axis_over(values: Iterable[float | None], *, least_step: float = 0.0, steps: int = 5) -> Axis:
    """An axis that holds the finite values, in steps of 1, 2 or 5 times a power of ten."""
    finite = [value for value in values if value is not None and math.isfinite(value)] or [0.0]
    low, high = min(finite), max(finite)
    rough = max((high - low or abs(high) or 1.0) / steps, least_step, abs(high) * 1e-6, 1e-9)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.999)
    # Rounding keeps 0.3 / 0.1, which is just under 3, from adding a tick.
    first, last = math.floor(round(low / step, 9)), math.ceil(round(high / step, 9))
    if first == last:
        first, last = (first - 1, last) if first > 0 else (first, last + 1)
    return Axis(tuple(round(n * step, 12) for n in range(first, last + 1)))
