"""lm-eval's metrics as ours: their names, ranges and aggregates, and what each item records."""

import math
import numbers
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pytest_edueval.benchmarks._harness.definitions import Config
from pytest_edueval.benchmarks._harness.evaluating import Values
from pytest_edueval.benchmarks._harness.names import metric_name
from pytest_edueval.benchmarks._harness.values import encode, unwrapped
from pytest_edueval.core.metrics import Aggregate, Metric

# IFEval's: each document gives a list of passes, and the lists are joined.
_POOLED = "agg_inst_level_acc"
# By lm-eval's name for an aggregation. Any other is computed by the task's own function.
_AGGREGATES: dict[str, Aggregate] = {
    "mean": "mean",
    "nanmean": "mean",
    "brier_score": "mean",
    _POOLED: "mean",
    "perplexity": "perplexity",
    "weighted_perplexity": "perplexity",
    "bits_per_byte": "bits_per_byte",
    "f1": "f1",
    "matthews_corrcoef": "mcc",
    "bleu": "bleu",
    "chrf": "chrf",
    "chrf++": "chrf++",
    "ter": "ter",
}
# For a metric that names no aggregation. Others are means.
_DEFAULT_AGGREGATIONS = {
    "word_perplexity": "weighted_perplexity",
    "byte_perplexity": "weighted_perplexity",
    "mcc": "matthews_corrcoef",
    "bypass": "bypass",
} | {name: name for name in _AGGREGATES}
_DEFAULT_METRICS = {
    "loglikelihood": ("perplexity", "acc"),
    "loglikelihood_rolling": ("word_perplexity", "byte_perplexity", "bits_per_byte"),
    "multiple_choice": ("acc", "acc_norm"),
    "generate_until": ("exact_match",),
}
_NAMES_A_RATE = re.compile(r"(^|_)(acc|accuracy|em|exact_match|math_verify|pass(_at_\d+)?)(_|$)")
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Measure:
    """One of a task's metrics, as lm-eval has it."""

    key: str
    aggregation: str = "mean"
    higher_is_better: bool = True
    optional: bool = False
    """Some documents may have no value for it."""
    examples: tuple[Any, ...] = ()
    """Values that the task has been seen to give it."""

    @property
    def aggregate(self) -> Aggregate:
        return _AGGREGATES.get(self.aggregation, "custom")

    @cached_property
    def is_rate(self) -> bool:
        """Whether it is a mean from 0 to 1. A task file does not say, so its name has to."""
        if self.aggregation == _POOLED:
            return True
        within = all(_is_number(each) and 0 <= each <= 1 + _ROUNDING for each in self.examples)
        named = _NAMES_A_RATE.search(metric_name(self.key).lower())
        return self.aggregation == "mean" and within and named is not None

    @property
    def is_right_or_wrong(self) -> bool:
        """Whether each document scores 1 or 0, as far as its name and its examples tell."""
        if self.aggregation != "mean" or not self.higher_is_better:
            return False
        if not all(_is_number(each) and each in (0, 1) for each in self.examples):
            return False
        return self.is_rate or len(set(self.examples)) == 2

    @property
    def is_worst_at_zero(self) -> bool:
        """Whether 0 can stand for a document that has no answer to score."""
        return self.aggregation in ("mean", "nanmean") and self.higher_is_better

    def recorded_if_withheld(self, name: str, value: Any) -> dict[str, Any]:
        """What a withheld reply records, given the task's value for an empty one.

        An empty reply is the best there is for a metric such as toxicity, so it lacks those.
        """
        if self.is_worst_at_zero:
            return {name: 0.0}
        if self.aggregation == _POOLED:
            return self.recorded(name, [False] * len(value))
        if self.higher_is_better or self.aggregate == "ter":
            return self.recorded(name, value)
        return {}

    def metric(self, name: str) -> Metric:
        """Our declaration of it."""
        optional = self.optional or self.aggregation == "nanmean"
        if self.aggregate not in ("mean", "custom"):
            return Metric(name, aggregate=self.aggregate, optional=optional)
        return Metric(
            name,
            low=0.0 if self.is_rate else None,
            high=1.0 if self.is_rate else None,
            better="higher" if self.higher_is_better else "lower",
            optional=optional,
            weight=f"{name}_count" if self.aggregation == _POOLED else None,
            aggregate=self.aggregate,
        )

    def recorded(self, name: str, value: Any) -> dict[str, Any]:
        """What an item records, given the task's value for it."""
        if self.aggregate == "custom":
            return {name: encode(value)}
        if self.aggregation == _POOLED:
            return {name: sum(value) / max(1, len(value)), f"{name}_count": len(value)}
        if self.aggregation == "brier_score":
            gold, probabilities = value
            errors = (float(each) - (place == gold) for place, each in enumerate(probabilities))
            return {name: sum(error**2 for error in errors)}
        if self.aggregate in ("bleu", "chrf", "chrf++", "ter"):
            references, text = value
            return {name: (references, text if isinstance(text, str) else text[0])}
        if self.aggregate != "mean" or not _is_number(value):
            return {name: value}
        if self.aggregation == "nanmean" and math.isnan(value):
            return {}
        rounded_past_one = self.is_rate and 1 < value <= 1 + _ROUNDING
        return {name: 1.0 if rounded_past_one else float(value)}


@dataclass(frozen=True)
class Measures:
    """All of a task's metrics: each measure, under each filter."""

    measures: tuple[Measure, ...]
    filters: tuple[str, ...] = ("none",)
    repeats: int = 1

    def name(self, key: str, filter_name: str) -> str:
        """Our name for lm-eval's `key,filter_name`."""
        return metric_name(key, filter_name if len(self.filters) > 1 else None)

    def named(self) -> Iterator[tuple[str, Measure]]:
        """Each metric by our name, in the task's order."""
        for filter_name in self.filters:
            for measure in self.measures:
                yield self.name(measure.key, filter_name), measure

    @cached_property
    def metrics(self) -> tuple[Metric, ...]:
        return tuple(measure.metric(name) for name, measure in self.named())

    @cached_property
    def deciding(self) -> tuple[str, ...]:
        """The right-or-wrong metrics. The first that an item has gives its outcome."""
        found = [
            (name, measure)
            for name, measure in self.named()
            if measure.is_right_or_wrong and not (self.repeats > 1 and "pass" in measure.key)
        ]
        # So that the run's own `accuracy` is the task's, if the task has one.
        found.sort(key=lambda pair: pair[1].key != "accuracy")
        return tuple(name for name, _ in found)

    def is_right(self, scores: Mapping[str, Any]) -> bool:
        """Whether an item with these scores is right."""
        return next((bool(scores[name] == 1) for name in self.deciding if name in scores), False)

    def scores(self, values: Values, *, withheld: bool = False) -> dict[str, Any]:
        """What an item records, given the task's values for it."""
        known = {measure.key: measure for measure in self.measures}
        scores: dict[str, Any] = {}
        for filter_name, own in values.items():
            for key, value in own.items():
                measure = known.get(key) or Measure(key)
                record = measure.recorded_if_withheld if withheld else measure.recorded
                scores |= record(self.name(key, filter_name), value)
        return scores

    def with_examples(self, seen: Sequence[Values]) -> "Measures":
        """With the values that the task gave for some documents."""
        results = [own for values in seen for own in values.values()]
        measures = (
            replace(each, examples=tuple(own[each.key] for own in results if each.key in own))
            for each in self.measures
        )
        return replace(self, measures=tuple(measures))


def declared_measures(config: Config) -> Measures:
    """The metrics that a task's file lists. Its own code may yet give others."""
    lines = config.get("metric_list")
    if lines is None:
        defaults = _DEFAULT_METRICS.get(config.get("output_type", "generate_until"), ())
        lines = [] if "class" in config else [{"metric": name} for name in defaults]
    filters = tuple(str(each["name"]) for each in config.get("filter_list") or ())
    measures = {each.key: each for line in lines for each in _listed(line)}
    return Measures(tuple(measures.values()), filters or ("none",), config.get("repeats", 1))


def aggregation_name(aggregation: Any) -> str:
    """lm-eval's name for an aggregation, given as that name, or as a function in any form."""
    if not _is_function(aggregation):
        return str(aggregation)
    name, module = function_name(aggregation), getattr(aggregation, "__module__", None)
    if (module, name) == ("numpy", "mean"):
        return name
    if module == "lm_eval.api.metrics":
        return {"f1_score": "f1", "chrfpp": "chrf++"}.get(name, name)
    return name if name == _POOLED else "custom"


def function_name(function: Any) -> str:
    """The name of a function, of its path in a task file, or of its source in a log."""
    if callable(function):
        return str(getattr(function, "__name__", "function"))
    defined = re.search(r"(?:\bdef|<function) (\w+)", function)
    return defined[1] if defined else str(function).rpartition(".")[2]


def _listed(line: Mapping[str, Any]) -> Iterable[Measure]:
    metric = line["metric"]
    key = function_name(metric) if _is_function(metric) else str(metric)
    aggregation = aggregation_name(line.get("aggregation", _DEFAULT_AGGREGATIONS.get(key, "mean")))
    measure = Measure(key, aggregation, bool(line.get("higher_is_better", key != "brier_score")))
    if key != "pass_at_k":
        return [measure]
    sizes = line.get("k", 1)
    return [
        replace(measure, key=f"pass@{k}") for k in (sizes if isinstance(sizes, list) else [sizes])
    ]


def _is_function(value: Any) -> bool:
    return callable(value) or re.search(r"[/\\(<]", str(value)) is not None


def _is_number(value: Any) -> bool:
    return isinstance(unwrapped(value), numbers.Real)
