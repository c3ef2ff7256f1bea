"""The plan that draws items at random until every gate's verdict on the selection is known."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from pytest_edueval.core.errors import some
from pytest_edueval.core.hashing import draw
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key, Outcome, Record
from pytest_edueval.results.betting import round_size
from pytest_edueval.results.gates import Gate, GateResult
from pytest_edueval.results.intervals import LEVEL, LEVEL_AFTER_A_STOP
from pytest_edueval.results.plan import Conclusion
from pytest_edueval.results.quantities import Quantity, quantity_of
from pytest_edueval.results.run import Run
from pytest_edueval.results.sampled import ItemName, Order, Progress, Sample
from pytest_edueval.results.scores import Estimate, Tally, TaskName, score_tallies, tally_tasks
from pytest_edueval.results.terms import metric_of
from pytest_edueval.results.verdicts import incomplete, value_text


class EarlyStop:
    """Its rounds depend on the seed, the selection and the outcomes, and on nothing else."""

    kind = "early_stop"
    biased = ()

    def __init__(
        self, run: Run, known: Collection[Key] = (), gates: Iterable[Gate] | None = None
    ) -> None:
        """Another plan may hand over, with the items that it gave and the gates to settle.

        Its items were not chosen at random, so they count only as known parts of the total.
        """
        self._run, self._scopes, self._alone = run, run.scopes, gates is None
        self._keys: dict[ItemName, list[Key]] = defaultdict(list)
        for key in run.candidates:
            self._keys[_name(key)].append(key)
        self._given = set(known)
        selected = {name.task for name in self._keys}
        self._gates = [
            gate
            for gate in (run.gates if gates is None else gates)
            if gate.scope in self._scopes and selected & self._scopes[gate.scope].tasks.keys()
        ]
        # Without a judge these are sure to be skipped, and are no part of any score.
        unjudged = {
            (outline.name, task.name)
            for outline in run.manifest.outlines
            for task in outline.tasks
            if task.needs_judge and run.judge is None
        }
        self._sizes = Counter(name.task for name in self._keys if name.task not in unjudged)
        self._open = {
            gate: quantity
            for gate in self._gates
            if not (gate.confidence or gate.ratio or gate.drift or run.manifest.allow)
            and (quantity := self._quantity(self._scopes[gate.scope], gate.metric, gate.drop))
        }
        whole = unjudged | self._tasks(gate for gate in self._gates if gate not in self._open)
        if self._alone and not self._gates:
            whole = selected
        handed = set(map(_name, known))
        self._fixed = [name for name in self._keys if name.task in whole or name in handed]
        seed, free = run.manifest.seed, self._keys.keys() - self._fixed
        self._order = Order(sorted(free, key=lambda n: draw(seed, "early stop", n.task[0], n.id)))
        self._risk = run.manifest.risk / max(1, len(self._open))  # Bonferroni
        self._sides: dict[Gate, int] = {}
        self._rounds = 0

    def next_round(self, records: Mapping[Key, Record]) -> Sequence[Key]:
        progress = self._progress(records)
        wanted = set() if self._rounds else {*self._fixed, *self._glimpse()}
        erred = {key[:2] for key, record in records.items() if record.outcome is Outcome.ERROR}
        for gate, quantity in self._open.items():
            if not erred & self._scopes[gate.scope].tasks.keys():  # else it has failed already
                wanted.update(self._wanted_by(gate, quantity, progress))
        # In the order of the tests, so that items that share a prefix arrive together.
        chosen = {key for name in wanted for key in self._keys[name]} - self._given
        keys = [key for key in self._run.candidates if key in chosen]
        self._given.update(keys)
        self._rounds += bool(keys)
        return keys

    def conclude(self, records: Mapping[Key, Record]) -> Conclusion:
        progress = self._progress(records)
        cut = {name.task for name in self._keys if name not in progress.given}
        gates = {
            gate.text: self._result(gate, sample)
            for gate, quantity in self._open.items()
            if gate in self._sides
            and cut & self._scopes[gate.scope].tasks.keys()
            and (sample := progress.sample(quantity))
        }
        report = {
            "stopped_early": bool(cut),
            "risk": self._run.manifest.risk,
            "rounds": self._rounds,
            "items": len(progress.given),
            "selected": len(self._keys),
        }
        return Conclusion(self._estimates(progress, cut), gates, (*self._notes(progress),), report)

    def _quantity(self, scope: Scope, metric: str, drop: bool = False) -> Quantity | None:
        return quantity_of(self._scopes, scope, metric, self._sizes, drop)

    def _tasks(self, gates: Iterable[Gate]) -> set[TaskName]:
        return {task for gate in gates for task in self._scopes[gate.scope].tasks}

    def _glimpse(self) -> Iterator[ItemName]:
        """One round of each benchmark's items that no gate draws from, so that it has a score."""
        drawn_from = {task for quantity in self._open.values() for task in quantity.parts}
        benchmarks: dict[str, list[ItemName]] = defaultdict(list)
        for name in self._order.of(self._sizes.keys() - drawn_from if self._alone else ()):
            benchmarks[name.task[0]].append(name)
        for names in benchmarks.values():
            yield from names[: round_size(0, len(names))]

    def _wanted_by(self, gate: Gate, quantity: Quantity, progress: Progress) -> Iterable[ItemName]:
        own = self._order.of(quantity.parts)
        if not self._rounds and not progress.given.issuperset(self._fixed):
            return own[: round_size(0, len(own))]
        if (sample := progress.sample(quantity)) is None:
            self._sides.pop(gate, None)
            return self._order.of(self._scopes[gate.scope].tasks)
        if gate in self._sides:
            return ()
        drawn = len(sample.draws.values)
        if drawn == len(own):  # the exact value is known, and a tie passes
            self._sides[gate] = 1 if gate.admits(sample.estimate) == gate.at_least else -1
        elif side := sample.side_of(gate.threshold, self._risk):
            self._sides[gate] = side
        if gate in self._sides:
            return ()
        left = (name for name in own if name not in progress.given)
        return islice(left, round_size(drawn, len(own)))

    def _progress(self, records: Mapping[Key, Record]) -> Progress:
        tallies = tally_tasks(self._scopes, self._given, records)
        baseline = self._run.baseline
        return Progress(
            self._order,
            Order(self._fixed),
            frozenset(map(_name, self._given)),
            {task: {item.id: item for item in tally.items} for task, tally in tallies.items()},
            baseline.items if baseline else {},
            {task: tuple(task in q.parts for q in self._open.values()) for task in self._sizes},
        )

    def _result(self, gate: Gate, sample: Sample) -> GateResult:
        above = self._sides[gate] > 0
        low, high = sample.bounds(self._risk)
        selected = sum(self._sizes[task] for task in self._open[gate].parts)
        reason = f"{value_text(gate, sample.estimate)} on {sample.n:,} of {selected:,} items"
        if sample.n < selected:
            bound = f"at least {gate.beside(low)}" if above else f"at most {gate.beside(high)}"
            reason += f"; stopped early, as on all of them it is {bound}, at risk {self._risk:.2g}"
        passed = above == gate.at_least
        result = GateResult(
            gate.text, "passed" if passed else "failed", reason, sample.estimate, low, high
        )
        if self._covers(gate):
            return result
        result = replace(result, reason=f"{reason}; they are only part of {gate.scope}")
        return incomplete(result) if self._run.manifest.require_complete else result

    def _covers(self, gate: Gate) -> bool:
        """Whether the selection is all that the gate's metric is defined on."""
        average = self._scopes[gate.scope].averages.get(gate.metric)
        scopes = [self._scopes.get(s) for s, _ in average.parts] if average else []
        return all(
            scope and scope.size == sum(self._sizes[task] for task in scope.tasks)
            for scope in scopes or [self._scopes[gate.scope]]
        )

    def _estimates(self, progress: Progress, cut: set[TaskName]) -> dict[str, dict[str, Estimate]]:
        """For the scopes that were cut short, intervals that hold wherever the run stopped."""
        tallies = {task: Tally([*own.values()]) for task, own in progress.scores.items()}
        estimates: dict[str, dict[str, Estimate]] = defaultdict(dict)
        for name, scores in score_tallies(self._scopes, tallies, LEVEL_AFTER_A_STOP).items():
            scope = self._scopes[name]
            for metric, plain in scores.metrics.items() if cut & scope.tasks.keys() else ():
                quantity = self._quantity(scope, metric)
                if quantity and (sample := progress.sample(quantity)) and len(sample.draws.values):
                    estimates[name][metric] = _bounded(plain, sample, scope, metric)
                elif self._alone:
                    estimates[name][metric] = plain
        return dict(estimates)

    def _notes(self, progress: Progress) -> Iterator[str]:
        ran, selected = len(progress.given), len(self._keys)
        if whole := [gate.text for gate in self._gates if gate not in self._open]:
            yield f"stopping early cannot settle {some(whole)}, whose items all ran"
        if not self._alone or ran == selected:
            return
        yield f"stopped early, after {ran:,} of {selected:,} items"
        gated = self._tasks(self._gates)
        left = (name.task for name in self._keys if name not in progress.given)
        if ungated := {task[0]: None for task in left if task not in gated}:
            yield f"items of {some(ungated)} that no gate covers were only sampled"


def _name(key: Key) -> ItemName:
    return ItemName((key.benchmark, key.task), key.id)


def _bounded(plain: Estimate, sample: Sample, scope: Scope, name: str) -> Estimate:
    metric = metric_of(scope, name)
    latest = replace(sample, draws=replace(sample.draws, ever=False))
    low, high = latest.bounds((1 - LEVEL) / 2)
    value, low, high = (
        min(max(round(each, 12), metric.low or 0.0), metric.high or 0.0)
        for each in (sample.estimate, low, high)
    )
    return replace(plain, value=value, low=low, high=high, estimated=True)
