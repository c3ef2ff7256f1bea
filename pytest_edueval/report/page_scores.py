"""The page's scores: a tile for each benchmark, and rows of intervals on a common axis."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_edueval.core.metrics import Metric
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Outcome
from pytest_edueval.report.axes import Axis, axis_over
from pytest_edueval.report.comparison import change_interval_text, direction
from pytest_edueval.report.scopes import (
    RATES,
    benchmark_of,
    headline,
    in_tree_order,
    is_side_view,
    short_name,
)
from pytest_edueval.report.table import metrics_to_show, scopes_to_show
from pytest_edueval.report.text import change_text, estimate_text, interval_text, p_text
from pytest_edueval.results.loading import SavedRun
from pytest_edueval.results.paired import Comparison, Difference
from pytest_edueval.results.scores import Estimate


@dataclass(frozen=True)
class Reading:
    """One metric of one scope."""

    scope: Scope
    name: str
    estimate: Estimate
    difference: Difference | None

    @property
    def metric(self) -> Metric | None:
        return self.scope.metrics.get(self.name)

    @property
    def is_rate(self) -> bool:
        return bool(self.metric and self.metric.is_rate)

    @property
    def label(self) -> str:
        aliases = [alias for task in self.scope.tasks.values() for alias in task.aliases]
        named = aliases[:1] if self.scope.kind == "task" else []
        return " ".join([short_name(self.scope), *named])

    @property
    def value(self) -> str:
        return estimate_text(self.estimate, self.metric)

    @property
    def interval(self) -> str:
        return interval_text(self.estimate, self.metric)

    @property
    def change(self) -> str:
        return change_text(self.difference.difference, self.metric) if self.difference else ""

    @property
    def direction(self) -> str:
        return direction(self.difference, self.metric) if self.difference else ""

    @property
    def evidence(self) -> str:
        if (found := self.difference) is None:
            return ""
        p = "" if found.p_two_sided is None else f", p {p_text(found.p_two_sided)}"
        return change_interval_text(found, self.metric) + p

    @property
    def marks(self) -> tuple[float | None, ...]:
        """Its value, the ends of its interval, and the baseline's value on the shared items."""
        own = self.estimate
        return own.value, own.low, own.high, self.difference.a if self.difference else None


@dataclass(frozen=True)
class Panel:
    scope: Scope
    rows: Sequence[Reading]
    folded: dict[str, Sequence[Reading]]
    """Rows that open on request, by their title."""
    axis: Axis

    def axis_of(self, row: Reading) -> Axis:
        """Rates share the panel's axis, and any other metric has its own."""
        return self.axis if row.is_rate else axis_over(row.marks, steps=2)


@dataclass(frozen=True)
class Tile:
    reading: Reading
    outcomes: Sequence[tuple[str, int]]


def tiles_of(run: SavedRun, comparison: Comparison | None) -> Iterator[Tile]:
    for scope in leading_scopes(run):
        if name := headline(scope, run.scores[scope.name].metrics):
            counts = Counter(r.outcome for key, r in run.records.items() if key[:2] in scope.tasks)
            outcomes = [(each.value, counts[each]) for each in Outcome if counts[each]]
            yield Tile(_reading(run, comparison, scope, name), outcomes)


def leading_scopes(run: SavedRun) -> list[Scope]:
    """Each benchmark, after its family if that has an average over several."""

    def leads(scope: Scope) -> bool:
        averages = (run.scores[scope.name].metrics.get(name) for name in scope.averages)
        several = any(each and each.parts and each.parts[1] > 1 for each in averages)
        return scope.kind == "benchmark" or (scope.kind == "family" and several)

    return list(filter(leads, in_tree_order(run.scores, run.scopes)))


def panels_of(run: SavedRun, comparison: Comparison | None) -> Iterator[Panel]:
    scored = [scope for scope in in_tree_order(run.scores, run.scopes) if not scope.alias]
    for top in (scope for scope in scored if scope.kind == "benchmark"):
        own = [s for s in scored if s.kind != "family" and benchmark_of(s) == top.name]
        shown = scopes_to_show(run.scopes, [scope.name for scope in own])
        names = {scope.name for scope in shown}
        tasks = [scope for scope in own if scope.kind == "task" and scope.name not in names]
        views = [scope for scope in own if is_side_view(scope)]
        rows, task_rows, view_rows = (
            [row for scope in scopes for row in _readings(run, comparison, scope, shown)]
            for scopes in (shown, tasks, views)
        )
        folded = {f"{len(tasks)} tasks": task_rows, f"{len(views)} breakdowns": view_rows}
        rates = (row for row in (*rows, *task_rows, *view_rows) if row.is_rate)
        axis = axis_over(mark for row in rates for mark in row.marks)
        if rows:
            yield Panel(top, rows, {title: each for title, each in folded.items() if each}, axis)


def _readings(
    run: SavedRun, comparison: Comparison | None, scope: Scope, shown: Sequence[Scope]
) -> list[Reading]:
    own = run.scores[scope.name]
    names = metrics_to_show(scope, {n: each.value for n, each in own.metrics.items()}, shown)
    if scope is shown[0]:
        names += [rate for rate in RATES if rate in own.metrics and own[rate].value]
    return [_reading(run, comparison, scope, name) for name in names]


def _reading(run: SavedRun, comparison: Comparison | None, scope: Scope, name: str) -> Reading:
    found = comparison.differences.get(scope.name, {}).get(name) if comparison else None
    return Reading(scope, name, run.scores[scope.name][name], found)
