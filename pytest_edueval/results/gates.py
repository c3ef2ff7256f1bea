"""Gates: reading them, checking them against the benchmarks, and judging them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from pytest_edueval.core.errors import UsageError, unknown
from pytest_edueval.core.outline import Scope, unknown_scope
from pytest_edueval.results.scores import ScopeScores

Verdict = Literal["passed", "failed", "inconclusive", "skipped"]

_GATE = re.compile(
    r"(?P<scope>[^<>=]+)\.(?P<metric>\w+)\s*(?P<operator>[<>]=)\s*"
    r"(?P<threshold>[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)"
)
# A mean of floats can miss, by its last digits, a threshold that it equals.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Gate:
    text: str
    scope: str
    metric: str
    at_least: bool
    threshold: float
    required: bool
    """It was given for this run, so it fails if the run selects nothing for it."""


@dataclass(frozen=True)
class GateResult:
    gate: str
    verdict: Verdict
    reason: str
    value: float | None = None


def parse_gate(text: str, *, required: bool) -> Gate:
    text = text.strip()
    if not (match := _GATE.fullmatch(text)):
        raise UsageError(
            f"cannot read the gate {text!r}. Write SCOPE.METRIC >= X or SCOPE.METRIC <= X, "
            "as in 'mmlu.accuracy >= 0.62', and in a shell put it in quotes."
        )
    at_least = match["operator"] == ">="
    return Gate(
        text, match["scope"], match["metric"], at_least, float(match["threshold"]), required
    )


def resolve_gate(gate: Gate, scopes: Mapping[str, Scope]) -> list[Gate]:
    """The gates that this one stands for. One that no run could judge is refused."""
    try:
        if gate.scope not in scopes:
            raise unknown_scope(gate.scope, scopes)
        metrics = scopes[gate.scope].metrics
        if gate.metric not in metrics:
            raise unknown("metric", gate.metric, metrics)
        metric = metrics[gate.metric]
        if not (math.isfinite(gate.threshold) and metric.admits(gate.threshold)):
            percent = metric.is_rate and 1 < gate.threshold <= 100
            hint = f" Did you mean {gate.threshold / 100:g}?" if percent else ""
            raise UsageError(f"{metric.name} runs {metric.range_text}.{hint}")
    except UsageError as error:
        raise UsageError(f"gate {gate.text!r}: {error}") from None
    return [gate]


def judge(
    gate: Gate, scores: ScopeScores | None, *, require_complete: bool, stopped: bool = False
) -> GateResult:
    """`scores` is None if no item in the gate's scope was selected."""
    if scores is None:
        verdict: Verdict = "failed" if gate.required or require_complete else "skipped"
        return GateResult(gate.text, verdict, f"no item of {gate.scope} was selected")
    estimate = scores.metrics.get(gate.metric)
    value = estimate.value if estimate else None
    if scores.errors or scores.unfinished:
        lost = {"with an error": scores.errors, "unfinished": scores.unfinished}
        what = " and ".join(f"{count:,} {how}" for how, count in lost.items() if count)
        reason = f"of {scores.selected:,} selected items, {what}"
        return GateResult(gate.text, "failed", reason, value)
    if stopped:
        return GateResult(gate.text, "failed", "the run was interrupted", value)
    if estimate is None:
        why = "every item was skipped" if not scores.n else "no item recorded it"
        return GateResult(gate.text, "failed", f"{gate.metric} is undefined: {why}")
    if estimate.lacking:
        reason = f"{estimate.lacking:,} of {scores.n:,} items did not record {gate.metric}"
        return GateResult(gate.text, "failed", reason, value)
    margin = (estimate.value - gate.threshold) * (1 if gate.at_least else -1)
    met = margin >= -_ROUNDING
    reason = f"{_beside(estimate.value, gate.threshold)} on {coverage(scores)}"
    complete = scores.complete
    if estimate.parts:
        whole, ran, wanted = estimate.parts
        complete = whole == wanted
        reason = f"{_beside(estimate.value, gate.threshold)} over {ran} of {wanted} parts"
        reason += f", {ran - whole} of them partial" if whole < ran else ""
    elif estimate.n < scores.n:
        reason += f", of which {estimate.n:,} have this metric"
    if met and require_complete and not complete:
        return GateResult(gate.text, "failed", f"{reason}, but all are required", value)
    return GateResult(gate.text, "passed" if met else "failed", reason, value)


def coverage(scores: ScopeScores) -> str:
    if scores.complete:
        return f"all {scores.n:,} items"
    whole = "the scope's" if scores.total is None else f"{scores.total:,}"
    skipped = f" ({scores.skipped:,} skipped)" if scores.skipped else ""
    return f"{scores.n:,} of {whole} items{skipped}"


def _beside(value: float, threshold: float) -> str:
    """The value, with enough digits to tell it from the threshold."""
    apart = (d for d in range(4, 12) if round(value, d) != round(threshold, d))
    return f"{value:.{next(apart, 4)}f}"
