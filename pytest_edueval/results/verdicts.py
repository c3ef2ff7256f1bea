"""From one gate and its reading to a verdict, with the reason in words."""

import math
from dataclasses import dataclass, replace

from pytest_edueval.core.metrics import COSTS
from pytest_edueval.results.gates import ROUNDING, Gate, GateResult, Verdict
from pytest_edueval.results.scores import ScopeScores

_HOPELESS = 1e9
_NO_COST = ". Only generated replies have it, and only if their engine measures it"


@dataclass(frozen=True)
class Reading:
    """What a gate's threshold is held against, with bounds at the gate's confidence."""

    value: float | None
    low: float | None = None
    high: float | None = None
    n: int = 0
    baseline: float | None = None
    detail: str = ""
    fault: str = ""
    """Why it cannot be trusted, or has no value."""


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
    if reading is None:
        reading = Reading(None, fault="nothing was paired")
        if estimate and not gate.paired:
            reading = Reading(estimate.value, estimate.low, estimate.high, estimate.n)
    fault = _fault(gate, scores, stopped) or reading.fault
    value = reading.value
    if fault or value is None:
        return GateResult(gate.text, "failed", fault, value)

    reason = f"{value_text(gate, value)} on {coverage(scores)}"
    complete = scores.complete
    if estimate and estimate.parts:
        whole, ran, wanted = estimate.parts
        complete = whole == wanted
        reason = f"{value_text(gate, value)} over {ran} of {wanted} parts"
        reason += f", {ran - whole} of them partial" if whole < ran else ""
    elif reading.n < scores.n:
        reason += f", of which {reading.n:,} have this metric"
        reason += " in both runs" if gate.paired else ""
    reason += f", {reading.detail}" if reading.detail else ""
    verdict = "passed" if gate.admits(value) else "failed"
    result = GateResult(gate.text, verdict, reason, value, baseline=reading.baseline)
    if gate.confidence:
        result = _by_bounds(gate, value, reading, result)
    if estimate and estimate.lower_bound:
        result = _on_a_lower_bound(result)
    return result if complete or not require_complete else incomplete(result)


def incomplete(result: GateResult) -> GateResult:
    """The verdict on part of a scope, when all of it is required."""
    if result.verdict == "failed":
        return result
    return replace(result, verdict="failed", reason=f"{result.reason}, but all are required")


def coverage(scores: ScopeScores) -> str:
    """How many of a scope's items have a score, in words."""
    if scores.complete:
        return "the only item" if scores.n == 1 else f"all {scores.n:,} items"
    whole = "the scope's" if scores.total is None else f"{scores.total:,}"
    skipped = f" ({scores.skipped:,} skipped)" if scores.skipped else ""
    return f"{scores.n:,} of {whole} items{skipped}"


def value_text(gate: Gate, value: float) -> str:
    """The value that a gate was judged on, in words."""
    return ("a drop of " if gate.drop else "a ratio of " if gate.ratio else "") + gate.beside(value)


def _fault(gate: Gate, scores: ScopeScores, stopped: bool) -> str:
    """Why the gate fails whatever its threshold, if it does."""
    if scores.errors or scores.unfinished:
        lost = {"with an error": scores.errors, "unfinished": scores.unfinished}
        what = " and ".join(f"{count:,} {how}" for how, count in lost.items() if count)
        return f"of {scores.selected:,} selected items, {what}"
    if stopped:
        return "the run was interrupted"
    if not scores.n:
        return f"{gate.metric} is undefined: every item was skipped"
    if gate.drift:
        return ""
    if gate.metric not in scores.metrics:
        hint = _NO_COST if gate.metric in COSTS else ""
        return f"{gate.metric} is undefined: no item recorded it{hint}"
    lacking = scores[gate.metric].lacking
    return f"{lacking:,} of {scores.n:,} items did not record {gate.metric}" if lacking else ""


def _on_a_lower_bound(result: GateResult) -> GateResult:
    reason = f"{result.reason}; the engine gives only a lower bound, on which no gate passes"
    return replace(result, verdict="failed", reason=reason, high=None)


def _by_bounds(gate: Gate, value: float, reading: Reading, plain: GateResult) -> GateResult:
    low, high = reading.low, reading.high
    if low is None or high is None:
        return replace(plain, verdict="inconclusive", reason=f"{plain.reason}; too few to bound")
    reason = f"{plain.reason}; bounds {gate.beside(low)} and {gate.beside(high)}"
    result = replace(plain, reason=reason, low=low, high=high)
    if gate.admits(low) == gate.admits(high):
        return result
    # The bound that is in the way closes in on the value as one over the root of n.
    gap = gate.threshold - value
    reach = (high if gap > 0 else low) - value
    times = abs(reach / gap) if abs(gap) > ROUNDING else math.inf
    needed = reading.n * times * times
    advice = "the value is too near the threshold for more items to settle it"
    if needed < _HOPELESS:
        step = 10 ** max(0, len(str(int(needed))) - 2)
        advice = f"about {(int(needed) // step + 1) * step:,} items would settle it"
    return replace(result, verdict="inconclusive", reason=f"{reason}; {advice}")
