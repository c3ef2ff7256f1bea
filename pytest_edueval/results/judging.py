"""Judging all the gates of a run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key
from pytest_edueval.results.baseline import Baseline
from pytest_edueval.results.differences import Difference, Pairs, difference, pair_tallies
from pytest_edueval.results.gates import Gate, GateResult, Reading, judge
from pytest_edueval.results.globs import is_glob
from pytest_edueval.results.intervals import LEVEL
from pytest_edueval.results.scores import ScopeScores, Tally, TaskName, score_tallies
from pytest_edueval.results.terms import metric_of


@dataclass(frozen=True)
class Evidence:
    scopes: Mapping[str, Scope]
    tallies: Mapping[TaskName, Tally]
    scores: Mapping[str, ScopeScores]
    baseline: Baseline | None = None
    _by_level: dict[float, Mapping[str, ScopeScores]] = field(default_factory=dict, init=False)

    def reading(self, gate: Gate, level: float) -> Reading | None:
        """None for a gate that needs no more than the scores, or has nothing to read."""
        if gate.scope not in self.scores or gate.metric not in self.scores[gate.scope].metrics:
            return None
        if gate.drop:
            return self._drop(gate, level)
        if not gate.confidence:
            return None
        if level not in self._by_level:
            self._by_level[level] = score_tallies(self.scopes, self.tallies, level)
        found = self._by_level[level][gate.scope][gate.metric]
        return Reading(found.value, found.low, found.high, found.n)

    @cached_property
    def _pairs(self) -> Pairs:
        return pair_tallies(self.baseline.tallies, self.tallies) if self.baseline else {}

    def _drop(self, gate: Gate, level: float) -> Reading | None:
        scope = self.scopes[gate.scope]
        found = difference(self.scopes, scope, gate.metric, self._pairs, level)
        if found is None or self.baseline is None:
            return None
        value, low, high = found.difference, found.low, found.high
        if metric_of(scope, gate.metric).better == "higher":
            value, low, high = -value + 0.0, high and -high, low and -low
        lacking = self.baseline.lacking(self.scopes, gate, self.tallies)
        fault = f"the baseline has no {gate.metric} for {lacking:,} items" if lacking else ""
        return Reading(value, low, high, found.n, found.a, _detail(found), fault)


def gates_to_judge(
    gates: Sequence[Gate], scopes: Mapping[str, Scope], selected: Iterable[Key]
) -> tuple[Gate, ...]:
    """The gates of one glob whose scopes have no selected item become one gate, on the glob."""
    tasks = {(key.benchmark, key.task) for key in selected}
    live = {name for name, scope in scopes.items() if not tasks.isdisjoint(scope.tasks)}
    served = {gate.on(gate.glob).text for gate in gates if gate.glob and gate.scope in live}
    kept = [gate for gate in gates if not gate.glob or gate.scope in live]
    left: dict[str, Gate] = {}
    for gate in gates:
        if not gate.glob or gate.scope in live:
            continue
        whole = gate.on(gate.glob)
        if whole.text not in served:
            left[whole.text] = replace(whole, glob=None)
        # A glob over benchmarks means those of this run, not all that exist.
        elif gate.scope in scopes or not is_glob(gate.glob.partition("/")[0]):
            left[whole.text] = replace(whole, required=False)
    return (*kept, *left.values())


def judge_gates(
    gates: Sequence[Gate],
    evidence: Evidence,
    settled: Mapping[str, GateResult],
    *,
    require_complete: bool,
    stopped: bool,
) -> tuple[GateResult, ...]:
    """`settled` holds a plan's verdicts. They stand unless an item of their scope was lost."""
    bounded = sum(bool(gate.confidence) and gate.scope in evidence.scores for gate in gates)
    results = []
    for gate in gates:
        scores = evidence.scores.get(gate.scope)
        if scores and not (scores.errors or scores.unfinished) and gate.text in settled:
            results.append(settled[gate.text])
            continue
        reading = evidence.reading(gate, bound_level(gate, bounded))
        result = judge(
            gate, scores, require_complete=require_complete, stopped=stopped, reading=reading
        )
        if gate.glob == gate.scope:
            result = replace(result, reason="some of its scopes have no selected item")
        results.append(result)
    return tuple(results)


def bound_level(gate: Gate, count: int) -> float:
    """The two-sided level whose ends are a gate's one-sided bounds, among `count` such gates.

    Each gate gets an equal share of the chance of error (Bonferroni).
    """
    return 1 - 2 * (1 - gate.confidence) / max(1, count) if gate.confidence else LEVEL


def _detail(found: Difference) -> str:
    detail = f"from {found.a:.4f} to {found.b:.4f}"
    if found.p_worse is None:
        return detail
    chance = "p < 0.0001" if found.p_worse < 0.0001 else f"p = {found.p_worse:.4f}"
    return (
        f"{detail}: {found.newly_wrong:,} newly wrong, {found.newly_right:,} newly right, {chance}"
    )
