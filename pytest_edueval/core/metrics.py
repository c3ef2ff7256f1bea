"""What a metric is. Metrics are data, so that a saved run can be scored without its benchmark."""

from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import Literal, get_args

from pytest_edueval.core.errors import unknown

Aggregate = Literal[
    "mean",
    "root_mean_square",
    "perplexity",
    "bits_per_byte",
    "f1",
    "mcc",
    "bleu",
    "chrf",
    "chrf++",
    "ter",
    "custom",
]

# The lowest value, the highest, and the better direction, for aggregates that imply them.
_NATURAL_RANGES: dict[str, tuple[float | None, float | None, str]] = {
    "perplexity": (1.0, None, "lower"),
    "bits_per_byte": (0.0, None, "lower"),
    "mcc": (-1.0, 1.0, "higher"),
    "bleu": (0.0, 100.0, "higher"),
    "chrf": (0.0, 100.0, "higher"),
    "chrf++": (0.0, 100.0, "higher"),
    "ter": (0.0, None, "lower"),
}


@dataclass(frozen=True)
class Metric:
    """The `aggregate`, over items, of what the test records under this name.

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
    """Another spelling of `aggregate="root_mean_square"`."""
    aggregate: Aggregate = "mean"
    """How the items make one value, and so what each item records:

    - `mean`: a number.
    - `root_mean_square`: a number. For RMSE it is the absolute error.
    - `perplexity`, `bits_per_byte`: a log-likelihood in nats, and how many tokens, words or bytes
      it covers, as a pair. A number alone covers one.
    - `f1` (of the label 1), `mcc`: the right label and the predicted one, as a pair.
    - `bleu`, `chrf`, `chrf++`, `ter`, over the corpus: the reference or a list of them, and the
      model's text, as a pair.
    - `custom`: any JSON value, for the function of a task of lm-evaluation-harness.

    Where it implies a range and a direction, they replace the defaults.
    """
    skewed: bool = False
    """Most items lie near its best value and a few lie far off, as with KL.

    Its interval is then Student's on a logarithmic scale.
    """
    against_baseline: bool = False
    """Each item measures itself against the baseline. A gate on it needs one, and has no drop."""
    lower_bound_if: str | None = None
    """Another recorded score, which is 1 where the item's value is only a lower bound."""

    def __post_init__(self) -> None:
        if self.aggregate not in get_args(Aggregate):
            raise unknown("aggregate", self.aggregate, get_args(Aggregate))
        implied: dict[str, object] = {}
        if self.root_mean_square or self.aggregate == "root_mean_square":
            implied = {"aggregate": "root_mean_square", "root_mean_square": True}
        elif self.aggregate in _NATURAL_RANGES and self.is_rate:
            low, high, better = _NATURAL_RANGES[self.aggregate]
            implied = {"low": low, "high": high, "better": better}
        for name, value in implied.items():
            object.__setattr__(self, name, value)

    @property
    def is_rate(self) -> bool:
        """Whether it runs from 0 to 1."""
        return (self.low, self.high) == (0, 1)

    @property
    def uses_stats(self) -> bool:
        """Whether it is computed from its items' `stats`, and not from their `scores`."""
        return self.aggregate not in ("mean", "root_mean_square")

    def admits(self, value: float) -> bool:
        """Whether the value is within its bounds."""
        return (self.low is None or value >= self.low) and (self.high is None or value <= self.high)

    @property
    def range_text(self) -> str:
        """Its bounds, in words."""
        low = "-inf" if self.low is None else f"{self.low:g}"
        return f"from {low} to {'inf' if self.high is None else f'{self.high:g}'}"


@dataclass(frozen=True)
class Average:
    """A metric of `scope`: the mean of other metrics, each given as a scope and a name.

    It is a rate, unless it has the name of a metric that its scope's tasks declare. It then has
    that metric's range, and takes the place of the value over all the scope's items.
    """

    scope: str
    parts: tuple[tuple[str, str], ...]
    _: KW_ONLY
    name: str = "average"
    by_size: bool = False
    """Each part weighs as much as it has items. Otherwise all weigh the same."""


ACCURACY = Metric("accuracy")
MACRO_ACCURACY = Metric("macro_accuracy")
NO_ANSWER = Metric("no_answer", better="lower")
CUT_OFF = Metric("cut_off", better="lower")
ABILITY = Metric("ability", low=None, high=None)
SECONDS = Metric("seconds", high=None, better="lower", detail=True)
OUTPUT_TOKENS = Metric("output_tokens", high=None, better="lower", detail=True)

# These follow from outcomes, so no test records them.
FROM_OUTCOMES = {metric.name: metric for metric in (ACCURACY, MACRO_ACCURACY, NO_ANSWER, CUT_OFF)}
# The run measures these for every benchmark that has none of its own under the name.
COSTS = {metric.name: metric for metric in (SECONDS, OUTPUT_TOKENS)}
# An item may have these though its benchmark does not declare them.
STANDARD = {name: Metric(name) for name in ("rouge_l", "bleu", "f1", "judge")} | COSTS


@cache
def over_samples(samples: int) -> tuple[Metric, ...]:
    """The metrics of an item that is asked several times.

    They say whether any sample is right, whether the commonest answer is, and, for each smaller
    K, the chance that one of K samples is.
    """
    fewer = (Metric(f"pass_at_{k}", detail=True) for k in range(1, samples))
    return Metric(f"pass_at_{samples}"), Metric(f"majority_at_{samples}"), *fewer
