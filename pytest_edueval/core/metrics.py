"""What a metric is. Metrics are data, so that a saved run can be scored without its benchmark."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    """The mean, over items, of the score that the test records under this name.

    `low` and `high` bound it; None is no bound. From 0 to 1 it is shown as a percentage.
    """

    name: str
    _: KW_ONLY
    low: float | None = 0.0
    high: float | None = 1.0
    better: Literal["higher", "lower"] = "higher"
    optional: bool = False
    """It is defined for some items only. Otherwise an item that lacks it fails its gates."""
    detail: bool = False
    """The terminal shows it only with `-v`."""
    weight: str | None = None
    """Another recorded score that weights the mean, as a puzzle's count of cells does."""
    root_mean_square: bool = False
    """The mean is of squares, and its root is taken. For RMSE, record each absolute error."""

    @property
    def is_rate(self) -> bool:
        return (self.low, self.high) == (0, 1)

    def admits(self, value: float) -> bool:
        return (self.low is None or value >= self.low) and (self.high is None or value <= self.high)

    @property
    def range_text(self) -> str:
        low = "-inf" if self.low is None else f"{self.low:g}"
        return f"from {low} to {'inf' if self.high is None else f'{self.high:g}'}"


@dataclass(frozen=True)
class Average:
    """A metric of `scope`: the unweighted mean of other rates, each a scope and a metric."""

    scope: str
    parts: tuple[tuple[str, str], ...]
    _: KW_ONLY
    name: str = "average"


ACCURACY = Metric("accuracy")
MACRO_ACCURACY = Metric("macro_accuracy")
NO_ANSWER = Metric("no_answer", better="lower")
CUT_OFF = Metric("cut_off", better="lower")
ABILITY = Metric("ability", low=None, high=None)

# These follow from outcomes, so no test records them.
FROM_OUTCOMES = {metric.name: metric for metric in (ACCURACY, MACRO_ACCURACY, NO_ANSWER, CUT_OFF)}
# Any test may record these without declaring them.
STANDARD = {name: Metric(name) for name in ("rouge_l", "bleu", "f1", "judge")}


def over_samples(samples: int) -> tuple[Metric, Metric]:
    """Whether any of an item's samples is right, and whether their commonest answer is."""
    return Metric(f"pass_at_{samples}"), Metric(f"majority_at_{samples}")
