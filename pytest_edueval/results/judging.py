"""Judging all the gates of a run."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from pytest_edueval.core.metrics import ACCURACY, Metric
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.results.baseline import Baseline
from pytest_edueval.results.differences import Difference, Pairs, difference, pair_tallies, ratio
from pytest_edueval.results.drift import DRIFT, FLIPS, drift_in, drift_tallies, item_drift
from pytest_edueval.results.gates import Gate, GateResult
from pytest_edueval.results.globs import is_glob
from pytest_edueval.results.intervals import LEVEL
from pytest_edueval.results.scores import ScopeScores, score_tallies
from pytest_edueval.results.tallies import ItemScore, Tally, TaskName, natural_order
from pytest_edueval.results.terms import Term, terms_of
from pytest_edueval.results.verdicts import Reading, judge

_ITEMS_NAMED = 10


@dataclass(frozen=True)
class Evidence:
    """What a run's gates are judged on. The run makes it for each call of `judge_gates`."""

    scopes: Mapping[str, Scope]
    tallies: Mapping[TaskName, Tally]
    scores: Mapping[str, ScopeScores]
    baseline: Baseline | None = None
    _by_level: dict[float, Mapping[str, ScopeScores]] = field(default_factory=dict, init=False)
    _drift: dict[str, dict[TaskName, Tally]] = field(default_factory=dict, init=False)

    def reading(self, gate: Gate, level: float) -> Reading | None:
        """None for a gate that needs no more than the scores, or has nothing to read."""
        if gate.scope not in self.scores:
            return None
        if gate.paired:
            return self._paired(gate, level)
        if not gate.confidence or gate.metric not in self.scores[gate.scope].metrics:
            return None
        if level not in self._by_level:
            self._by_level[level] = score_tallies(self.scopes, self.tallies, level)
        found = self._by_level[level][gate.scope][gate.metric]
        return Reading(found.value, found.low, found.high, found.n)

    def scores_for(self, gate: Gate) -> ScopeScores | None:
        """Those of its scope. An item without a partner owes no score against the baseline."""
        scores = self.scores.get(gate.scope)
        found = scores.metrics.get(gate.metric) if scores else None
        if not (scores and found and found.lacking and gate.against_baseline and self.baseline):
            return scores
        excused = self.baseline.excused(self.scopes[gate.scope], gate.metric, self.tallies)
        found = replace(found, lacking=max(0, found.lacking - excused))
        return replace(scores, metrics={**scores.metrics, gate.metric: found})

    def worst_items(self, gate: Gate) -> tuple[Key, ...]:
        """The items that fell or moved most. Among equals, the first come first."""
        harms = {key: harm for key, harm in self._harms(gate) if harm > 0}

        def rank(key: Key) -> tuple[object, ...]:
            return -harms[key], key.task_name, natural_order(key.id)

        return tuple(heapq.nsmallest(_ITEMS_NAMED, harms, key=rank))

    @cached_property
    def _pairs(self) -> Pairs:
        return pair_tallies(self.baseline.tallies, self.tallies) if self.baseline else {}

    def _paired(self, gate: Gate, level: float) -> Reading | None:
        if self.baseline is None:
            return None
        found = self._moved(gate, level) if gate.drift else self._changed(gate, level)
        fault = self.baseline.unpaired(self.scopes, gate, self.tallies)
        return replace(found or Reading(None), fault=fault) if fault else found

    def _moved(self, gate: Gate, level: float) -> Reading | None:
        scope, name = self.scopes[gate.scope], gate.metric
        if name not in self._drift:
            self._drift[name] = drift_tallies(name, self._pairs)
        found = drift_in(scope, name, self._drift[name], level)
        if found is None:
            return None
        change = None
        if name == FLIPS.name:
            change = difference(self.scopes, scope, ACCURACY.name, self._pairs)
        detail = _flips_text(change) if change and change.newly_wrong is not None else ""
        return Reading(found.value, found.low, found.high, found.n, detail=detail)

    def _changed(self, gate: Gate, level: float) -> Reading | None:
        scope = self.scopes[gate.scope]
        found = difference(self.scopes, scope, gate.metric, self._pairs, level)
        if found is None:
            return None
        reading = Reading(found.difference, found.low, found.high, found.n, found.a, _detail(found))
        if gate.drop:
            return _negated(reading) if scope.metrics[gate.metric].better == "higher" else reading
        quotient = ratio(self.scopes, scope, gate.metric, self._pairs, level)
        if quotient is None:
            return Reading(None, fault=f"the baseline's is {found.a:g}, so gate its drop instead")
        return replace(reading, value=quotient.value, low=quotient.low, high=quotient.high)

    def _harms(self, gate: Gate) -> Iterator[tuple[Key, float]]:
        scope = self.scopes[gate.scope]
        if gate.drift:
            terms = [Term(scope, DRIFT[gate.metric])]
        else:
            terms = terms_of(self.scopes, scope, gate.metric, lambda _: 1)
        for term in terms:
            for task in term.scope.tasks:
                for before, after in self._pairs.get(task, ()):
                    if not term.scope.facet or term.scope.facet in after.facets:
                        yield _first_missed(after), _harm(gate, term.metric, before, after)


def gates_to_judge(
    gates: Sequence[Gate], scopes: Mapping[str, Scope], selected: Iterable[Key]
) -> tuple[Gate, ...]:
    """The gates of one glob whose scopes have no selected item become one gate, on the glob."""
    tasks = {key.task_name for key in selected}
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
        scores = evidence.scores_for(gate)
        if scores and not (scores.errors or scores.unfinished) and gate.text in settled:
            result = settled[gate.text]
        else:
            reading = evidence.reading(gate, bound_level(gate, bounded))
            result = judge(
                gate, scores, require_complete=require_complete, stopped=stopped, reading=reading
            )
        if gate.glob == gate.scope:
            result = replace(result, reason="some of its scopes have no selected item")
        if scores and gate.needs_baseline:
            result = _with_baseline(result, gate, evidence)
        results.append(replace(result, scope=gate.scope, metric=gate.metric))
    return tuple(results)


def bound_level(gate: Gate, count: int) -> float:
    """The two-sided level whose ends are a gate's one-sided bounds, among `count` such gates.

    Each gate gets an equal share of the chance of error (Bonferroni).
    """
    return 1 - 2 * (1 - gate.confidence) / max(1, count) if gate.confidence else LEVEL


def _with_baseline(result: GateResult, gate: Gate, evidence: Evidence) -> GateResult:
    if evidence.baseline is None:
        return replace(result, verdict="failed", reason="there is no baseline")
    differing = evidence.baseline.allowed_differences(evidence.scopes[gate.scope])
    if differing:
        reason = f"{result.reason}; it differs from the baseline in {', '.join(differing)}"
        result = replace(result, reason=reason)
    if result.verdict == "passed":
        return result
    return replace(result, items=evidence.worst_items(gate))


def _harm(gate: Gate, metric: Metric, before: ItemScore, after: ItemScore) -> float:
    """How much an item counts against a gate, on a scale that serves only to rank items."""
    name = metric.name
    if gate.drift:
        moved = item_drift(name, before, after) or 0.0
        newly_wrong = name == FLIPS.name and _harm_to(ACCURACY, before, after) > 0
        return moved + newly_wrong
    if metric.against_baseline and name in after.values:
        best = (metric.high if metric.better == "higher" else metric.low) or 0.0
        return abs(after.values[name] - best)
    # F1 and MCC have no value for one item, but the item has an outcome.
    return _harm_to(metric if name in after.values else ACCURACY, before, after)


def _harm_to(metric: Metric, before: ItemScore, after: ItemScore) -> float:
    old, new = before.values.get(metric.name), after.values.get(metric.name)
    if old is None or new is None:
        return 0.0
    if metric.aggregate == "perplexity":
        return new / old - 1
    return old - new if metric.better == "higher" else new - old


def _first_missed(item: ItemScore) -> Key:
    missed = (sample for sample in item.samples if sample.outcome is not Outcome.RIGHT)
    return next(missed, item.samples[0]).key


def _negated(reading: Reading) -> Reading:
    def minus(value: float | None) -> float | None:
        return None if value is None else 0.0 - value

    low, high = minus(reading.high), minus(reading.low)
    return replace(reading, value=minus(reading.value), low=low, high=high)


def _flips_text(found: Difference) -> str:
    return f"{found.newly_wrong:,} newly wrong, {found.newly_right:,} newly right"


def _detail(found: Difference) -> str:
    a, b = (f"{value:.4f}" if abs(value) < 1e9 else f"{value:.4g}" for value in (found.a, found.b))
    if found.p_worse is None:
        return f"from {a} to {b}"
    chance = "p < 0.0001" if found.p_worse < 0.0001 else f"p = {found.p_worse:.4f}"
    return f"from {a} to {b}: {_flips_text(found)}, {chance} one-sided"
