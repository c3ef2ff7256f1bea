"""Comparing two saved runs, item by item."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from pytest_edueval.core.errors import some
from pytest_edueval.core.metrics import ACCURACY, MACRO_ACCURACY
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.results.differences import Difference as Difference
from pytest_edueval.results.differences import Pairs, Ratio, difference, pair_tallies, ratio
from pytest_edueval.results.drift import DRIFT, drift_in, drift_metrics, drift_tallies
from pytest_edueval.results.intervals import LEVEL, LEVEL_AFTER_A_STOP
from pytest_edueval.results.loading import SavedRun
from pytest_edueval.results.scores import Estimate
from pytest_edueval.results.setups import changed_readers, changed_tests, mismatches
from pytest_edueval.results.tallies import Tally, TaskName, tally_tasks
from pytest_edueval.results.terms import helper_scores


@dataclass(frozen=True)
class Comparison:
    """Run `b` against run `a`, on the items that both scored."""

    scopes: Mapping[str, Scope]
    differences: Mapping[str, Mapping[str, Difference]]
    """By scope and metric. A scope is left out if it has no shared item, or no fair sample."""
    shared: tuple[Key, ...]
    newly_wrong: tuple[Key, ...]
    """Right in `a`, and not in `b`."""
    newly_right: tuple[Key, ...]
    setup: tuple[str, ...]
    """A sentence, without its full stop, for each way in which the runs are not alike."""
    pairs: Pairs = field(default_factory=dict, repr=False)
    stopped: frozenset[str] = frozenset()
    """The benchmarks of which an early stop left items out."""

    def ratio(self, scope: str, metric: str) -> Ratio | None:
        """The metric in `b` over that in `a`, where it has a difference and is above 0 in `a`."""
        if metric not in self.differences.get(scope, {}):
            return None
        level = _level(self.scopes[scope], self.stopped)
        return ratio(self.scopes, self.scopes[scope], metric, self.pairs, level)

    def drift(self, scope: str) -> dict[str, Estimate]:
        """`flips` and `kl` of `b` from `a`, as far as the scope's items have them."""
        if scope not in self.differences:
            return {}
        own = self.scopes[scope]
        level = _level(own, self.stopped)
        found = {n: drift_in(own, n, self._drift[n], level) for n in drift_metrics(own)}
        return {name: estimate for name, estimate in found.items() if estimate}

    @cached_property
    def _drift(self) -> dict[str, dict[TaskName, Tally]]:
        return {name: drift_tallies(name, self.pairs) for name in DRIFT}


def compare_runs(a: SavedRun, b: SavedRun) -> Comparison:
    """An id that means another question in each run never pairs, and nor does an error."""
    scored = _scored(a), _scored(b)
    same_id = [key for key in scored[1] if key in scored[0]]
    shared = [key for key in same_id if same_question(a, b, key)]
    pairs = pair_tallies(*(tally_tasks(run.scopes, shared, run.records) for run in (a, b)))
    stopped = _stopped_in(a) | _stopped_in(b)
    biased = a.drawn_by_margins | b.drawn_by_margins
    differences = {
        name: found
        for name, scope in b.scopes.items()
        if not any(benchmark in biased for benchmark, _ in scope.tasks)
        if (found := _differences(b.scopes, scope, pairs, _level(scope, stopped)))
    }

    def only_right_in(first: SavedRun, second: SavedRun) -> tuple[Key, ...]:
        right = (key for key in shared if first.records[key].outcome is Outcome.RIGHT)
        missed = (Outcome.WRONG, Outcome.NO_ANSWER, Outcome.CUT_OFF)
        return tuple(key for key in right if second.records[key].outcome in missed)

    return Comparison(
        b.scopes,
        differences,
        tuple(shared),
        only_right_in(a, b),
        only_right_in(b, a),
        tuple(_unlike(a, b, same_id, set(shared))),
        pairs,
        stopped,
    )


def _stopped_in(run: SavedRun) -> frozenset[str]:
    if not run.stopped_early:
        return frozenset()
    whole = {name for name, own in run.scores.items() if own.n + own.skipped == own.total}
    return frozenset(outline.name for outline in run.outlines) - whole


def _level(scope: Scope, stopped: frozenset[str]) -> float:
    """The moment of a stop depends on the answers, for which a wider interval allows."""
    return LEVEL_AFTER_A_STOP if any(name in stopped for name, _ in scope.tasks) else LEVEL


def _scored(run: SavedRun) -> dict[Key, None]:
    return {key: None for key, each in run.records.items() if each.outcome is not Outcome.ERROR}


def same_question(a: SavedRun, b: SavedRun, key: Key) -> bool:
    """Whether a key that both runs have means the same question in each."""
    first, second = a.lines[key].get("digest"), b.lines[key].get("digest")
    if first and second:
        return bool(first == second)
    return a.data.get(key.benchmark, {}).get(key.task) == b.data.get(key.benchmark, {}).get(
        key.task
    )


def _differences(
    scopes: Mapping[str, Scope], scope: Scope, pairs: Pairs, level: float
) -> dict[str, Difference]:
    recorded = {n: None for task in scope.tasks for _, b in pairs.get(task, ()) for n in b.names}
    left_out = helper_scores(scope) | scope.averages.keys()
    names = [*scope.averages, *(name for name in recorded if name not in left_out)]
    if ACCURACY.name in names:
        names.insert(names.index(ACCURACY.name) + 1, MACRO_ACCURACY.name)
    return {n: found for n in names if (found := difference(scopes, scope, n, pairs, level))}


def _unlike(a: SavedRun, b: SavedRun, same_id: list[Key], shared: set[Key]) -> Iterator[str]:
    labels = (a.name, b.name) if a.name != b.name else ("the first run", "the second run")
    setups = a.setup(labels[0]), b.setup(labels[1])
    tasks = {(key.benchmark, key.task) for key in same_id}
    yield from mismatches(*setups, tasks)
    yield from (change.sentence for change in changed_tests(*setups, tasks))
    if readers := changed_readers(*setups, tasks):
        yield f"the two runs read the replies to {some(readers)} by different rules"
    if moved := {key.id: None for key in same_id if key not in shared}:
        yield f"left out, as they mean another question in each run: the ids {some(moved)}"
    for run, label in zip((a, b), labels, strict=True):
        scored = len(_scored(run))
        if errors := len(run.records) - scored:
            yield f"left out, as errors in {label}: {errors:,} of its {len(run.records):,} items"
        if alone := scored - len(same_id):
            yield f"left out, as only {label} scored them: {alone:,} of its {scored:,} items"
        if run.status != "finished":
            yield f"{label} did not finish"
        if run.bias:
            yield f"{label} {run.bias}, so they do not stand for the benchmark"
        elif run.stopped_early:
            yield f"{label} stopped early: the intervals allow for that, and the p-values do not"
