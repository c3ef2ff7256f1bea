"""The plan that draws items at random until every gate's verdict on the selection is known."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from pytest_edueval.core.errors import some
from pytest_edueval.core.hashing import draw
from pytest_edueval.core.records import Key, Outcome, Record
from pytest_edueval.results.betting import round_size
from pytest_edueval.results.gates import Gate, GateResult, Verdict
from pytest_edueval.results.margin_draws import MarginDraws, margin_draws
from pytest_edueval.results.plan import Conclusion
from pytest_edueval.results.quantities import Quantity, paired_quantity, quantity_of
from pytest_edueval.results.run import Run
from pytest_edueval.results.sampled import ItemName, Order, Progress, Sample
from pytest_edueval.results.stopped_scores import estimates_after_a_stop
from pytest_edueval.results.tallies import TaskName, tally_tasks
from pytest_edueval.results.verdicts import incomplete, value_text


class EarlyStop:
    """Its rounds depend on the seed, the selection, the baseline and the answers, and nothing else.

    The run makes it once the baseline is checked, calls `next_round` until that gives no item, and
    then `conclude`. A gate draws by the baseline's margins where it can, and else uniformly.
    """

    kind = "early_stop"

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
        self._unshared = run.baseline.partners.unshared if run.baseline else {}
        self._shared_sizes = self._sizes - Counter({t: len(i) for t, i in self._unshared.items()})
        quantities = {gate: self._quantity(gate) for gate in self._gates}
        self._open = {gate: quantity for gate, quantity in quantities.items() if quantity}
        whole = unjudged | self._tasks(gate for gate in self._gates if gate not in self._open)
        if self._alone and not self._gates:
            whole = selected
        certain = set(map(_name, known))
        certain |= {ItemName(task, id_) for task, ids in self._unshared.items() for id_ in ids}
        self._fixed = [name for name in self._keys if name.task in whole or name in certain]
        clocks = _clocks(run.manifest.seed, self._keys.keys() - self._fixed)
        self._order = Order(sorted(clocks, key=clocks.__getitem__))
        self._by_margins = self._margin_draws(clocks) if self._alone else {}
        self._weighted = frozenset(t for gate in self._by_margins for t in self._open[gate].parts)
        self._strata: dict[TaskName, tuple[int, ...]] = defaultdict(tuple)
        for number, quantity in enumerate(self._open.values()):
            for task in quantity.parts:
                self._strata[task] += (number,)
        self._risk = run.manifest.risk / max(1, len(self._open))  # Bonferroni
        self._sides: dict[Gate, int] = {}
        self._rounds = 0

    @property
    def biased(self) -> Collection[str]:
        """The scopes that were drawn from by margins, and not to the end."""
        uneven = self._weighted & self._cut()
        return {name for name, scope in self._scopes.items() if not uneven.isdisjoint(scope.tasks)}

    def next_round(self, records: Mapping[Key, Record]) -> Sequence[Key]:
        """The items that the unsettled gates need next."""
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
        """The verdicts that rest on a sample, and scores that allow for the stop."""
        progress, cut = self._progress(records), self._cut()
        gates = {
            gate.text: self._result(gate, sample)
            for gate in self._open
            if gate in self._sides
            and cut & self._scopes[gate.scope].tasks.keys()
            and (sample := self._sample(gate, progress))
        }
        report: dict[str, object] = {
            "stopped_early": bool(cut),
            "risk": self._run.manifest.risk,
            "rounds": self._rounds,
            "items": len(progress.given),
            "selected": len(self._keys),
        }
        if uneven := sorted({benchmark for benchmark, _ in self._weighted & cut}):
            report["by_margins"] = uneven
        estimates = estimates_after_a_stop(
            self._scopes, self._sizes, progress, cut, self._by_margins.values(), plain=self._alone
        )
        return Conclusion(estimates, gates, (*self._notes(progress, uneven),), report)

    def _quantity(self, gate: Gate) -> Quantity | None:
        if gate.confidence:
            return None
        if not gate.paired:
            return quantity_of(self._scopes, self._scopes[gate.scope], gate.metric, self._sizes)
        baseline = self._run.baseline
        items = baseline.items if baseline else {}
        return paired_quantity(self._scopes, gate, self._shared_sizes, items)

    def _margin_draws(self, clocks: Mapping[ItemName, float]) -> dict[Gate, MarginDraws]:
        """A baseline is taken to be near this model only where some gate compares the two."""
        baseline, found = self._run.baseline, {}
        compared = self._tasks(gate for gate in self._gates if gate.paired)
        for gate, quantity in self._open.items():
            if baseline and quantity.kind != "kl" and compared.issuperset(quantity.parts):
                found[gate] = margin_draws(gate, quantity, self._order, clocks, baseline)
        return {gate: draws for gate, draws in found.items() if draws}

    def _tasks(self, gates: Iterable[Gate]) -> set[TaskName]:
        return {task for gate in gates for task in self._scopes[gate.scope].tasks}

    def _cut(self) -> set[TaskName]:
        """The tasks with a selected item that was not given."""
        return {name.task for name, keys in self._keys.items() if keys[0] not in self._given}

    def _glimpse(self) -> Iterator[ItemName]:
        """One round of each benchmark's items that no gate draws from, so that it has a score."""
        drawn_from = {task for quantity in self._open.values() for task in quantity.parts}
        benchmarks: dict[str, list[ItemName]] = defaultdict(list)
        for name in self._order.of(self._sizes.keys() - drawn_from if self._alone else ()):
            benchmarks[name.task[0]].append(name)
        for names in benchmarks.values():
            yield from names[: round_size(0, len(names))]

    def _wanted_by(self, gate: Gate, quantity: Quantity, progress: Progress) -> Iterable[ItemName]:
        if not self._rounds and not progress.given.issuperset(self._fixed):
            return self._next_draws(gate, 0, progress)
        if (sample := self._sample(gate, progress)) is None:
            self._sides.pop(gate, None)
            return self._order.of(self._scopes[gate.scope].tasks)
        if gate in self._sides:
            return ()
        drawn = len(sample.draws)
        if drawn == sum(map(self._order.count, quantity.parts)):
            # The exact value is known, and a tie passes.
            self._sides[gate] = 1 if gate.admits(sample.estimate) == gate.at_least else -1
        elif side := sample.side_of(gate.threshold, self._risk):
            self._sides[gate] = side
        return () if gate in self._sides else self._next_draws(gate, drawn, progress)

    def _next_draws(self, gate: Gate, drawn: int, progress: Progress) -> Iterable[ItemName]:
        if gate in self._by_margins:
            return self._by_margins[gate].pending
        own = self._order.of(self._open[gate].parts)
        left = (name for name in own if name not in progress.given)
        return islice(left, round_size(drawn, len(own)))

    def _sample(self, gate: Gate, progress: Progress) -> Sample | None:
        if gate not in self._by_margins:
            return progress.sample(self._open[gate])
        self._by_margins[gate].catch_up(progress)
        return self._by_margins[gate].sample(self._open[gate], progress)

    def _progress(self, records: Mapping[Key, Record]) -> Progress:
        tallies = tally_tasks(self._scopes, self._given, records)
        baseline = self._run.baseline
        return Progress(
            self._order,
            Order(self._fixed),
            frozenset(map(_name, self._given)),
            {task: {item.id: item for item in tally.items} for task, tally in tallies.items()},
            baseline.items if baseline else {},
            self._unshared,
            self._strata,
            self._weighted,
        )

    def _result(self, gate: Gate, sample: Sample) -> GateResult:
        quantity, above = self._open[gate], self._sides[gate] > 0
        low, high = (round(end, 12) + 0.0 for end in sample.bounds(self._risk))
        value = min(max(round(sample.estimate, 12) + 0.0, low), high)
        sizes = self._shared_sizes if quantity.paired else self._sizes
        selected = sum(sizes[task] for task in quantity.parts)
        reason = f"{value_text(gate, value)} on {sample.n:,} of {selected:,} items"
        if sample.n < selected:
            bound = f"at least {gate.beside(low)}" if above else f"at most {gate.beside(high)}"
            reason += f"; stopped early, as on all of them it is {bound}, at risk {self._risk:.2g}"
        verdict: Verdict = "passed" if above == gate.at_least else "failed"
        top = high if math.isfinite(high) else None
        result = GateResult(gate.text, verdict, reason, value, low, top, quantity.baseline)
        if self._covers(gate):
            return result
        result = replace(result, reason=f"{reason}; only part of {gate.scope} was selected")
        return incomplete(result) if self._run.manifest.require_complete else result

    def _covers(self, gate: Gate) -> bool:
        """Whether the selection is all that the gate's metric is defined on."""
        average = self._scopes[gate.scope].averages.get(gate.metric)
        scopes = [self._scopes.get(s) for s, _ in average.parts] if average else []
        return all(
            scope and scope.size == sum(self._sizes[task] for task in scope.tasks)
            for scope in scopes or [self._scopes[gate.scope]]
        )

    def _needed_all(self, gate: Gate) -> bool:
        """Whether no sample could have given the gate its verdict."""
        if gate not in self._open:
            return True
        return self._open[gate].kind == "kl" and self._sides.get(gate) == -1

    def _notes(self, progress: Progress, uneven: Sequence[str]) -> Iterator[str]:
        ran, selected = len(progress.given), len(self._keys)
        if whole := [gate.text for gate in self._gates if self._needed_all(gate)]:
            yield f"stopping early cannot settle {some(whole)}, whose items all ran"
        if not self._alone or ran == selected:
            return
        yield f"stopped early, after {ran:,} of {selected:,} items"
        if uneven:
            yield (
                f"the items of {some(uneven)} that were likeliest to flip were drawn most often. "
                "The scores allow for that, and the counts of right and wrong items do not"
            )
        gated = self._tasks(self._gates)
        left = (name.task for name in self._keys if name not in progress.given)
        if ungated := {task[0]: None for task in left if task not in gated}:
            yield f"items of {some(ungated)} that no gate covers were only sampled"


def _name(key: Key) -> ItemName:
    return ItemName(key.task_name, key.id)


def _clocks(seed: int, names: Iterable[ItemName]) -> dict[ItemName, float]:
    """An exponential number for each item, which depends on the seed and the item alone."""
    uniform = {name: draw(seed, "early stop", name.task[0], name.id) >> 10 for name in names}
    return {name: -math.log1p(-bits / 2**53) for name, bits in sorted(uniform.items())}
