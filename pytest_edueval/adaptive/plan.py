"""The plan that estimates each benchmark from a few items, and then settles the gates."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import NormalDist

from pytest_edueval.adaptive import totals
from pytest_edueval.adaptive.exam import Exam, Records
from pytest_edueval.adaptive.findings import Findings, findings_of
from pytest_edueval.adaptive.matching import match_banks
from pytest_edueval.adaptive.strategies import find_strategy
from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.metrics import ABILITY, ACCURACY
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key
from pytest_edueval.results.early_stop import EarlyStop
from pytest_edueval.results.gates import Gate, GateResult
from pytest_edueval.results.intervals import LEVEL
from pytest_edueval.results.judging import bound_level
from pytest_edueval.results.plan import Conclusion
from pytest_edueval.results.run import Run
from pytest_edueval.results.scores import Estimate, ScopeScores, TaskName
from pytest_edueval.results.verdicts import judge

DEFAULT_BUDGET = 100


class AdaptivePlan:
    """Its rounds depend on the seed, the selection and the outcomes, and on nothing else.

    An adaptive estimate misses much of a damaged model's loss, so only a gate on ability is judged
    on one. For any other, the run goes on at random under `EarlyStop`.
    """

    kind = "adaptive"

    def __init__(
        self,
        run: Run,
        *,
        budget: int | None = None,
        strategy: str | None = None,
        bank: Path | None = None,
        precision: float | None = None,
    ) -> None:
        self._run = run
        find_strategy(strategy)  # a misspelling is an error even where there is no bank
        outlines = {outline.name: outline for outline in run.manifest.outlines}
        self._exams = {
            name: Exam(
                outlines[name],
                (key for key in run.candidates if key.benchmark == name),
                match,
                find_strategy(strategy, match.bank.model.kind if match.bank else None),
                budget=budget or DEFAULT_BUDGET,
                precision=precision,
                seed=run.manifest.seed,
            )
            for name, match in match_banks(run, bank).items()
        }
        self._tasks = {(key.benchmark, key.task) for key in run.candidates}
        live = [g for g in run.gates if g.scope in run.scopes and self._within(run.scopes[g.scope])]
        self._ability_gates = [gate for gate in live if gate.metric == ABILITY.name]
        self._other_gates = [gate for gate in live if gate.metric != ABILITY.name]
        for gate in self._ability_gates:
            self._check(gate)
        self._given: set[Key] = set()
        self._then: EarlyStop | None = None
        self._uneven = {t for t in self._tasks if self._exams[t[0]].selector}

    @property
    def biased(self) -> Collection[str]:
        cut = self._cut()
        return {
            name
            for name, scope in self._run.scopes.items()
            if not (self._uneven.isdisjoint(scope.tasks) or cut.isdisjoint(scope.tasks))
        }

    def next_round(self, records: Records) -> Sequence[Key]:
        chosen = {key for exam in self._exams.values() for key in exam.next_round(records)}
        if not chosen and self._other_gates:
            self._then = self._then or EarlyStop(self._run, set(self._given), self._other_gates)
            chosen = set(self._then.next_round(records))
            self._uneven |= {(key.benchmark, key.task) for key in chosen}
        self._given |= chosen
        # In the order of the tests, so that items that share a prefix arrive together.
        return [key for key in self._run.candidates if key in chosen]

    def conclude(self, records: Records) -> Conclusion:
        found = {name: findings_of(exam, records) for name, exam in self._exams.items()}
        later = self._then.conclude(records) if self._then else Conclusion()
        gated = {task for gate in self._other_gates for task in self._run.scopes[gate.scope].tasks}
        cut, estimates = self._cut(), {}
        for name, scope in self._run.scopes.items():
            if scope.facet or not (tasks := self._within(scope)):
                continue
            own: dict[str, Estimate] = {}
            if tasks & cut and (accuracy := self._accuracy(scope, found)):
                own[ACCURACY.name] = accuracy
            if tasks <= gated:  # a random sample holds for any model, so it has the last word
                own |= later.estimates.get(name, {})
            if (exam := self._exam_of(scope)) and (ability := found[exam.name].ability):
                own[ABILITY.name] = ability
            estimates[name] = own
        gates = {
            gate.text: self._judge(gate, estimates[gate.scope].get(ABILITY.name))
            for gate in self._ability_gates
        }
        notes = [note for each in found.values() for note in each.notes]
        more = len({(k.benchmark, k.id) for k in self._given})
        if more := more - sum(len(exam.given) for exam in self._exams.values()):
            notes.append(
                f"{more:,} more items ran, drawn at random: gates are not judged on an estimate"
            )
        report = {
            "stopped_early": bool(later.report.get("stopped_early")),
            "benchmarks": {name: each.report for name, each in found.items()},
        }
        return Conclusion(estimates, {**later.gates, **gates}, (*notes, *later.notes), report)

    def _within(self, scope: Scope) -> set[TaskName]:
        return self._tasks & scope.tasks.keys()

    def _cut(self) -> set[TaskName]:
        """The tasks with a selected item that was not given."""
        return {(key.benchmark, key.task) for key in self._run.candidates if key not in self._given}

    def _exam_of(self, scope: Scope) -> Exam | None:
        """The exam whose items are just this scope's selected ones. Only that has an ability."""
        tasks = self._within(scope)
        benchmark = min(tasks)[0]
        whole = tasks == {task for task in self._tasks if task[0] == benchmark}
        return self._exams[benchmark] if whole and not scope.facet else None

    def _check(self, gate: Gate) -> None:
        if not (exam := self._exam_of(self._run.scopes[gate.scope])):
            raise UsageError(
                f"gate {gate.text!r}: ability is measured once for each benchmark, on all its "
                "selected items. Name the benchmark, or select this scope alone."
            )
        if not exam.selector:
            why = "".join(f" ({note})" for note in exam.match.notes[:1])
            raise UsageError(
                f"gate {gate.text!r}: ability needs an item bank, and {exam.name} has none{why}. "
                "Make one with `edueval irt fit`, and pass it as --edueval-bank."
            )

    def _accuracy(self, scope: Scope, found: Mapping[str, Findings]) -> Estimate | None:
        parts, count = [], 0
        for name, exam in self._exams.items():
            if tasks := {task for task in exam.tasks if (name, task) in scope.tasks}:
                parts.append(exam.total(found[name].evidence, tasks))
                count += exam.count(found[name].evidence, tasks)
        if not count:
            return None
        total = totals.add(parts)
        return Estimate(total.estimate, total.low, total.high, count, estimated=True)

    def _judge(self, gate: Gate, ability: Estimate | None) -> GateResult:
        run, scope = self._run, self._run.scopes[gate.scope]
        if ability and ability.low is not None and ability.high is not None and gate.confidence:
            level = bound_level(gate, sum(bool(each.confidence) for each in run.gates))
            stretch = _quantile(level) / _quantile(LEVEL)
            low, high = (
                ability.value + (end - ability.value) * stretch
                for end in (ability.low, ability.high)
            )
            ability = replace(ability, low=low, high=high)
        selected = {key.id for key in run.candidates if key[:2] in scope.tasks}
        whole = len(selected) == scope.size and not any(k[:2] in scope.tasks for k in run.skipped)
        metrics = {ABILITY.name: ability} if ability else {}
        scores = ScopeScores(metrics, ability.n if ability else 0, scope.size)
        return judge(gate, scores, require_complete=run.manifest.require_complete and not whole)


def _quantile(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)
