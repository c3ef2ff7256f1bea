"""Gates: reading them, checking them against the benchmarks, and judging them."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from pytest_edueval.core.errors import UsageError, unknown
from pytest_edueval.core.metrics import ABILITY, Metric
from pytest_edueval.core.outline import Scope, unknown_scope
from pytest_edueval.results.globs import scopes_matching
from pytest_edueval.results.scores import ScopeScores
from pytest_edueval.results.terms import metric_of

Verdict = Literal["passed", "failed", "inconclusive", "skipped"]

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# Spaces are optional, so `accuracydrop` is a drop, while `score_drop` is a metric's name.
_GATE = re.compile(
    rf"(?P<scope>[^<>=]+)\.(?P<metric>\w+?)(?P<drop>(?:\s+|(?<!_))drop)?\s*(?P<operator>[<>]=)"
    rf"\s*(?P<threshold>{_NUMBER})(?:\s*at\s*(?P<percent>{_NUMBER})\s*%)?"
)
# A mean of floats can miss, by its last digits, a threshold that it equals.
_ROUNDING = 1e-12
_HOPELESS = 1e9


@dataclass(frozen=True)
class Gate:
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

    def admits(self, value: float) -> bool:
        return (value - self.threshold) * (1 if self.at_least else -1) >= -_ROUNDING

    def beside(self, value: float) -> str:
        """The value, with enough digits to tell it from the threshold."""
        apart = (d for d in range(4, 12) if round(value, d) != round(self.threshold, d))
        digits = next(apart, 4)
        return f"{round(value, digits) + 0.0:.{digits}f}"  # adding 0.0 clears the sign of a zero

    def on(self, scope: str) -> "Gate":
        return replace(self, text=scope + self.text.removeprefix(self.scope), scope=scope)


@dataclass(frozen=True)
class GateResult:
    gate: str
    verdict: Verdict
    reason: str
    value: float | None = None
    """What the threshold was held against: the metric, or its drop."""
    low: float | None = None
    high: float | None = None
    """One-sided bounds on `value`, if the verdict rests on them."""
    baseline: float | None = None
    """The metric in the baseline, on the same items."""

    def fails_run(self, *, inconclusive_passes: bool) -> bool:
        if self.verdict == "inconclusive":
            return not inconclusive_passes
        return self.verdict not in ("passed", "skipped")


@dataclass(frozen=True)
class Reading:
    """What a gate's threshold is held against, with bounds at the gate's confidence."""

    value: float
    low: float | None
    high: float | None
    n: int
    baseline: float | None = None
    detail: str = ""
    fault: str = ""
    """Why it cannot be trusted."""


def parse_gate(text: str, *, required: bool) -> Gate:
    text = text.strip()
    match = _GATE.fullmatch(text)
    if not match and (percent := re.search(rf"[<>]=\s*({_NUMBER})\s*%", text)):
        raise UsageError(
            f"gate {text!r}: rates run from 0 to 1. "
            f"For {percent[1]}%, write {float(percent[1]) / 100:g}."
        )
    if not match or (match["drop"] and match["operator"] == ">="):
        raise UsageError(
            f"cannot read the gate {text!r}. Write SCOPE.METRIC >= X, SCOPE.METRIC <= X or "
            "SCOPE.METRIC drop <= X, as in 'mmlu.accuracy >= 0.62', with 'at 95%' after it if "
            "you wish, and in a shell put it in quotes."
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
        bool(match["drop"]),
        confidence,
    )


def resolve_gate(gate: Gate, scopes: Mapping[str, Scope]) -> list[Gate]:
    """The gates that this one stands for. One that no run could judge is refused."""
    try:
        matched = scopes_matching(gate.scope, gate.metric, scopes)
        if not matched and gate.scope not in scopes:
            raise unknown_scope(gate.scope, scopes)
        gates = [replace(gate.on(name), glob=gate.scope) for name in matched] or [gate]
        for each in gates:
            metrics = scopes[each.scope].metrics
            if gate.metric not in metrics:
                raise unknown("metric", gate.metric, metrics)
            _check_threshold(gate, metrics[gate.metric])
    except UsageError as error:
        raise UsageError(f"gate {gate.text!r}: {error}") from None
    return gates


def idle_gates(gates: Iterable[Gate], scopes: Mapping[str, Scope]) -> list[str]:
    """A warning for each limit of 1 on a rate. It is in range, but was likely meant as a point."""
    texts = (
        gate.on(gate.glob or gate.scope).text
        for gate in gates
        if gate.threshold == 1 and not gate.at_least and gate.scope in scopes
        if metric_of(scopes[gate.scope], gate.metric).is_rate
    )
    return [
        f"warning: every score passes {text!r}, as rates run from 0 to 1. One point is 0.01"
        for text in dict.fromkeys(texts)
    ]


def judge(
    gate: Gate,
    scores: ScopeScores | None,
    *,
    require_complete: bool,
    stopped: bool = False,
    reading: Reading | None = None,
) -> GateResult:
    """`scores` is None if no item in the gate's scope was selected.

    Without a `reading`, the threshold is held against the scope's own estimate and its interval.
    """
    if scores is None:
        verdict: Verdict = "failed" if gate.required or require_complete else "skipped"
        return GateResult(gate.text, verdict, f"no item of {gate.scope} was selected")
    estimate = scores.metrics.get(gate.metric)
    if reading is None and estimate and not gate.drop:
        reading = Reading(estimate.value, estimate.low, estimate.high, estimate.n)
    fault = _fault(gate, scores, stopped) or (reading.fault if reading else "nothing was paired")
    if fault or reading is None or estimate is None:
        return GateResult(gate.text, "failed", fault, reading.value if reading else None)

    reason = f"{value_text(gate, reading.value)} on {coverage(scores)}"
    complete = scores.complete
    if estimate.parts:
        whole, ran, wanted = estimate.parts
        complete = whole == wanted
        reason = f"{value_text(gate, reading.value)} over {ran} of {wanted} parts"
        reason += f", {ran - whole} of them partial" if whole < ran else ""
    elif reading.n < scores.n:
        reason += f", of which {reading.n:,} have this metric"
    reason += f", {reading.detail}" if reading.detail else ""
    verdict = "passed" if gate.admits(reading.value) else "failed"
    result = GateResult(gate.text, verdict, reason, reading.value, baseline=reading.baseline)
    if gate.confidence:
        result = _by_bounds(gate, reading, result)
    return result if complete or not require_complete else incomplete(result)


def incomplete(result: GateResult) -> GateResult:
    """The verdict on part of a scope, when all of it is required."""
    if result.verdict == "failed":
        return result
    return replace(result, verdict="failed", reason=f"{result.reason}, but all are required")


def coverage(scores: ScopeScores) -> str:
    if scores.complete:
        return f"all {scores.n:,} items"
    whole = "the scope's" if scores.total is None else f"{scores.total:,}"
    skipped = f" ({scores.skipped:,} skipped)" if scores.skipped else ""
    return f"{scores.n:,} of {whole} items{skipped}"


def value_text(gate: Gate, value: float) -> str:
    return ("a drop of " if gate.drop else "") + gate.beside(value)


def _fault(gate: Gate, scores: ScopeScores, stopped: bool) -> str:
    """Why the gate fails whatever its threshold, if it does."""
    if scores.errors or scores.unfinished:
        lost = {"with an error": scores.errors, "unfinished": scores.unfinished}
        what = " and ".join(f"{count:,} {how}" for how, count in lost.items() if count)
        return f"of {scores.selected:,} selected items, {what}"
    if stopped:
        return "the run was interrupted"
    if gate.metric not in scores.metrics:
        why = "every item was skipped" if not scores.n else "no item recorded it"
        return f"{gate.metric} is undefined: {why}"
    if lacking := scores[gate.metric].lacking:
        return f"{lacking:,} of {scores.n:,} items did not record {gate.metric}"
    return ""


def _by_bounds(gate: Gate, reading: Reading, plain: GateResult) -> GateResult:
    low, high = reading.low, reading.high
    if low is None or high is None:
        return replace(plain, verdict="inconclusive", reason=f"{plain.reason}; too few to bound")
    reason = f"{plain.reason}; bounds {gate.beside(low)} and {gate.beside(high)}"
    result = replace(plain, reason=reason, low=low, high=high)
    if gate.admits(low) == gate.admits(high):
        return result
    # The bound that is in the way closes in on the value as one over the root of n.
    gap = gate.threshold - reading.value
    reach = (high if gap > 0 else low) - reading.value
    needed = reading.n * (reach / gap) ** 2 if abs(gap) > _ROUNDING else math.inf
    advice = "the value is too near the threshold for more items to settle it"
    if needed < _HOPELESS:
        step = 10 ** max(0, len(str(int(needed))) - 2)
        advice = f"about {(int(needed) // step + 1) * step:,} items would settle it"
    return replace(result, verdict="inconclusive", reason=f"{reason}; {advice}")


def _check_threshold(gate: Gate, metric: Metric) -> None:
    threshold = gate.threshold
    if gate.drop and metric.name == ABILITY.name:
        raise UsageError("ability is not a score of items, so it has no drop. Write ability >= X.")
    valid = metric.admits(threshold)
    if gate.drop:
        bounded = metric.low is not None and metric.high is not None
        valid = not bounded or abs(threshold) <= (metric.high or 0) - (metric.low or 0)
    if not (valid and math.isfinite(threshold)):
        percent = metric.is_rate and 1 < threshold <= 100
        hint = f" Did you mean {threshold / 100:g}?" if percent else ""
        raise UsageError(f"{metric.name} runs {metric.range_text}.{hint}")
