"""The page's scores: a tile for each benchmark, and rows of intervals on a common axis."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from pytest_edueval.core.metrics import Metric
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Outcome
from pytest_edueval.report.axes import Axis, axis_over
from pytest_edueval.report.changes import direction, evidence_text
from pytest_edueval.report.scopes import (
    benchmark_of,
    headline,
    in_tree_order,
    is_side_view,
    short_name,
    task_title,
)
from pytest_edueval.report.table import MetricChoice, scopes_to_show, values_of
from pytest_edueval.report.text import change_text, estimate_text, interval_text
from pytest_edueval.results.loading import SavedRun
from pytest_edueval.results.paired import Comparison, Difference
from pytest_edueval.results.scores import Estimate
from pytest_edueval.results.terms import metric_of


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
        return task_title(self.scope, short_name(self.scope))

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
        return evidence_text(self.difference, self.metric) if self.difference else ""

    @property
    def marks(self) -> tuple[float | None, ...]:
        """Its value, the ends of its interval, and the baseline's value on the shared items."""
        own = self.estimate
        return own.value, own.low, own.high, self.difference.a if self.difference else None


@dataclass(frozen=True)
class Rows:
    title: str
    readings: Sequence[Reading]

    @cached_property
    def axis(self) -> Axis:
        return axis_over(mark for row in self.readings if row.is_rate for mark in row.marks)

    def shares_axis(self, row: Reading) -> bool:
        """Rates do, unless its labels would stand above a first row that is no rate."""
        return row.is_rate and self.readings[0].is_rate

    def axis_of(self, row: Reading) -> Axis:
        """The shared axis, or else one of its own."""
        return self.axis if self.shares_axis(row) else axis_over(row.marks, steps=2)


@dataclass(frozen=True)
class Panel:
    main: Rows
    folded: Sequence[Rows]
    """These open on request."""


@dataclass(frozen=True)
class Tile:
    reading: Reading
    outcomes: Sequence[tuple[str, int]]
    """Empty where the items were chosen in a way that makes their share of right ones mislead."""
    part: str
    """How much of the scope ran, unless all of it did."""


def tiles_of(run: SavedRun, comparison: Comparison | None) -> Iterator[Tile]:
    """One for each benchmark that has a score."""
    by_task = Counter((key.task_name, record.outcome) for key, record in run.records.items())
    for scope in leading_scopes(run):
        if name := headline(scope, run.scores[scope.name].metrics):
            counts = {each: sum(by_task[task, each] for task in scope.tasks) for each in Outcome}
            is_biased = run.adaptive or any(own in run.drawn_by_margins for own, _ in scope.tasks)
            outcomes = [(each.value, n) for each, n in counts.items() if n and not is_biased]
            ran, total = run.scores[scope.name].n, run.scores[scope.name].total
            reading = _reading(run, comparison, scope, name)
            how = "estimated from" if reading.estimate.estimated else "on"
            part = f"{how} {ran:,} of {total:,} items" if total and ran < total else ""
            yield Tile(reading, outcomes, part)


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
        if (panel := _panel(run, comparison, own)).main.readings:
            yield panel


def _panel(run: SavedRun, comparison: Comparison | None, scopes: Sequence[Scope]) -> Panel:
    """`scopes` are those of one benchmark, which comes first."""
    top, shown = scopes[0], scopes_to_show(run.scopes, [scope.name for scope in scopes])
    choice, shown_names = MetricChoice(shown), {scope.name for scope in shown}
    tasks = [scope for scope in scopes if scope.kind == "task" and scope.name not in shown_names]

    def readings(chosen: Iterable[Scope]) -> list[Reading]:
        return [
            _reading(run, comparison, scope, name)
            for scope in chosen
            for name in choice.of(scope, values_of(run.scores[scope.name]))
        ]

    main = readings(shown)
    seen = {row.name for row in main if row.scope is shown[0]}
    others = [name for name in run.scores[top.name].metrics if name not in seen]
    folded = (
        Rows("More tasks", readings(tasks)),
        Rows("Breakdowns", readings(filter(is_side_view, scopes))),
        Rows("More metrics", [_reading(run, comparison, top, name) for name in others]),
    )
    return Panel(Rows(top.name, main), [each for each in folded if each.readings])


def _reading(run: SavedRun, comparison: Comparison | None, scope: Scope, name: str) -> Reading:
    found = comparison.differences.get(scope.name, {}).get(name) if comparison else None
    if metric_of(scope, name).against_baseline:
        found = None
    return Reading(scope, name, run.scores[scope.name][name], found)
