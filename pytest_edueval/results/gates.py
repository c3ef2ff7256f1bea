"""Gates: reading them, and checking them against the benchmarks."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from pytest_edueval.core.errors import UsageError, unknown
from pytest_edueval.core.metrics import ABILITY, COSTS, Metric
from pytest_edueval.core.outline import Scope, unknown_scope
from pytest_edueval.core.records import Key
from pytest_edueval.results.drift import DRIFT
from pytest_edueval.results.globs import gateable, scopes_matching
from pytest_edueval.results.terms import metric_of

Verdict = Literal["passed", "failed", "inconclusive", "skipped"]

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# `accuracydrop` is a drop, while `score_drop` and `aspectratio` are names of metrics.
_GATE = re.compile(
    r"(?P<scope>[^<>=]+)\.(?P<metric>\w+?)(?:(?P<drop>(?:\s+|(?<!_))drop)|(?P<ratio>\s+ratio))?"
    rf"\s*(?P<operator>[<>]=)\s*(?P<threshold>{_NUMBER})(?:\s*at\s*(?P<percent>{_NUMBER})\s*%)?"
)
ROUNDING = 1e-12
"""A mean of floats can miss, by its last digits, a threshold that it equals."""


@dataclass(frozen=True)
class Gate:
    """A threshold on one metric of one scope. `parse_gate` reads it; `resolve_gate` checks it."""

    text: str
    scope: str
    metric: str
    at_least: bool
    threshold: float
    required: bool
    """It was given for this run, so it fails if the run selects nothing for it."""
    drop: bool = False
    """The threshold is for how much worse the metric is than in the baseline."""
    confidence: float | None = None
    glob: str | None = None
    """The pattern that its scope matched."""
    ratio: bool = False
    """The threshold is for the metric divided by the baseline's."""
    drift: bool = False
    """The metric is `flips` or `kl`, which come from pairs of items and are not recorded."""
    against_baseline: bool = False
    """Its metric is measured against the baseline, whether recorded or not."""

    @property
    def paired(self) -> bool:
        """Whether it is judged on this run's items beside the baseline's."""
        return self.drop or self.ratio or self.drift

    @property
    def needs_baseline(self) -> bool:
        """Whether it can be judged only with a baseline."""
        return self.paired or self.against_baseline

    def admits(self, value: float) -> bool:
        """Whether the value passes. A tie does."""
        return (value - self.threshold) * (1 if self.at_least else -1) >= -ROUNDING

    def beside(self, value: float) -> str:
        """The value, with enough digits to tell it from the threshold."""
        apart = (d for d in range(4, 12) if round(value, d) != round(self.threshold, d))
        digits = next(apart, 4)
        if abs(value) >= 1e9:
            return f"{value:.4g}"
        return f"{round(value, digits) + 0.0:.{digits}f}"  # adding 0.0 clears the sign of a zero

    def on(self, scope: str) -> "Gate":
        """The same gate, on another scope."""
        return replace(self, text=scope + self.text.removeprefix(self.scope), scope=scope)


@dataclass(frozen=True)
class GateResult:
    """The verdict on one gate, and why."""

    gate: str
    verdict: Verdict
    reason: str
    value: float | None = None
    """What the threshold was held against: the metric, its drop or its ratio."""
    low: float | None = None
    high: float | None = None
    """One-sided bounds on `value`, if the verdict rests on them."""
    baseline: float | None = None
    """The metric in the baseline, on the same items."""
    scope: str | None = None
    metric: str | None = None
    items: tuple[Key, ...] = ()
    """If it needs a baseline and did not pass, the first few items that fell or moved most."""

    def fails_run(self, *, inconclusive_passes: bool) -> bool:
        """Whether the run must exit with a failure for it."""
        if self.verdict == "inconclusive":
            return not inconclusive_passes
        return self.verdict not in ("passed", "skipped")


def parse_gate(text: str, *, required: bool) -> Gate:
    """Read a gate as the user wrote it. Raise `UsageError` if it is none."""
    text = text.strip()
    match = _GATE.fullmatch(text)
    percent = re.search(rf"[<>]=\s*({_NUMBER})\s*%", text)
    if not match and percent:
        raise UsageError(
            f"gate {text!r}: rates run from 0 to 1. "
            f"For {percent[1]}%, write {float(percent[1]) / 100:g}."
        )
    if not match or (match["drop"] and match["operator"] == ">="):
        raise UsageError(
            f"cannot read the gate {text!r}. Write SCOPE.METRIC >= X, SCOPE.METRIC <= X, "
            "SCOPE.METRIC drop <= X or SCOPE.METRIC ratio >= X, as in 'mmlu.accuracy >= 0.62', "
            "with 'at 95%' after it if you wish, and in a shell put it in quotes."
        )
    confidence = float(match["percent"]) / 100 if match["percent"] else None
    if confidence is not None and not 0.5 < confidence <= 0.999999:
        raise UsageError(f"gate {text!r}: the confidence must be above 50% and below 100%.")
    return Gate(
        text,
        match["scope"],
        match["metric"],
        match["operator"] == ">=",
        float(match["threshold"]),
        required,
        drop=bool(match["drop"]),
        confidence=confidence,
        ratio=bool(match["ratio"]),
    )


def resolve_gate(gate: Gate, scopes: Mapping[str, Scope]) -> list[Gate]:
    """The gates that this one stands for. One that no run could judge is refused."""
    try:
        matched = scopes_matching(gate.scope, gate.metric, scopes)
        if not matched and gate.scope not in scopes:
            raise unknown_scope(gate.scope, scopes)
        gates = [replace(gate.on(name), glob=gate.scope) for name in matched] or [gate]
        return [_checked(each, scopes[each.scope]) for each in gates]
    except UsageError as error:
        raise UsageError(f"gate {gate.text!r}: {error}") from None


def gated_metric(gate: Gate, scope: Scope) -> Metric:
    """The metric that a resolved gate names."""
    return DRIFT[gate.metric] if gate.drift else metric_of(scope, gate.metric)


def idle_gates(gates: Iterable[Gate], scopes: Mapping[str, Scope]) -> list[str]:
    """A warning for each threshold that is in range, but was likely meant on another scale."""
    warnings = []
    for gate in (gate for gate in gates if gate.scope in scopes):
        text = gate.on(gate.glob or gate.scope).text
        is_rate = gated_metric(gate, scopes[gate.scope]).is_rate
        loose = gate.threshold <= 0.1 if gate.at_least else gate.threshold >= 50
        if gate.ratio and loose:
            warnings.append(f"nearly every score passes {text!r}, as no change is a ratio of 1")
        if not gate.ratio and is_rate and gate.threshold == 1 and not gate.at_least:
            warnings.append(
                f"every score passes {text!r}, as rates run from 0 to 1. One point is 0.01"
            )
    return [f"warning: {warning}" for warning in dict.fromkeys(warnings)]


def _checked(gate: Gate, scope: Scope) -> Gate:
    metrics = gateable(scope)
    if gate.metric not in metrics:
        raise unknown("metric", gate.metric, metrics)
    metric = metrics[gate.metric]
    _check_kind(gate, metric, scope)
    if gate.ratio:
        _check_ratio(gate, metric)
    else:
        _check_threshold(gate, metric)
    drift = gate.metric not in scope.metrics
    return replace(gate, drift=drift, against_baseline=metric.against_baseline)


def _check_kind(gate: Gate, metric: Metric, scope: Scope) -> None:
    name, kind = metric.name, "drop" if gate.drop else "ratio" if gate.ratio else ""
    instead = f"Write {gate.scope}.{name} {'>=' if metric.better == 'higher' else '<='} X."
    if kind and name == ABILITY.name:
        raise UsageError(f"ability is not a score of items, so it has no {kind}. {instead}")
    if kind and metric.against_baseline:
        raise UsageError(f"{name} is measured against the baseline, so it has no {kind}. {instead}")
    if metric.aggregate != "custom":
        return
    if kind or gate.confidence:
        raise UsageError(
            f"{name} is computed by the task's own function, so it has no {kind or 'interval'}. "
            f"{instead}"
        )
    owners = [task.name for task in scope.tasks.values() if metric in task.metrics]
    if name not in scope.averages and (len(owners) > 1 or scope.facet):
        raise UsageError(f"{name} is computed for one task at a time. Name one, as {owners[0]}.")


def _check_ratio(gate: Gate, metric: Metric) -> None:
    if gate.at_least != (metric.better == "higher") and metric.name not in COSTS:
        right = "ratio >= 0.99" if metric.better == "higher" else "ratio <= 1.01"
        raise UsageError(
            f"{metric.better} is better for {metric.name}, so a worse model would pass. "
            f"Write it as in {gate.scope}.{metric.name} {right}."
        )
    percent = gate.at_least and 10 < gate.threshold <= 200
    if percent or not 0 < gate.threshold < math.inf:
        hint = f" Did you mean {gate.threshold / 100:g}?" if percent else ""
        raise UsageError(f"a ratio is above 0, and no change is 1.{hint}")


def _check_threshold(gate: Gate, metric: Metric) -> None:
    threshold = gate.threshold
    valid = metric.admits(threshold)
    if gate.drop:
        bounded = metric.low is not None and metric.high is not None
        valid = not bounded or abs(threshold) <= (metric.high or 0) - (metric.low or 0)
    if not (valid and math.isfinite(threshold)):
        percent = metric.is_rate and 1 < threshold <= 100
        hint = f" Did you mean {threshold / 100:g}?" if percent else ""
        raise UsageError(f"{metric.name} runs {metric.range_text}.{hint}")
