"""The page's figures: dimensions as a radar, scores across runs, and an adaptive test's course."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

from pydantic import FiniteFloat

from pytest_edueval.core.outline import Scope
from pytest_edueval.report.charts import Curve, Dot, LineChart, Point, Series
from pytest_edueval.report.page_scores import leading_scopes
from pytest_edueval.report.scopes import benchmark_of, headline, main_groups, short_name
from pytest_edueval.results.loading import SavedRun
from pytest_edueval.results.scores import Estimate

_LEAST_SPOKES, _MOST_SHAPES, _MOST_GROUPS = 3, 3, 8


@dataclass(frozen=True)
class Spoke:
    name: str
    value: str
    end: tuple[float, float]
    label: tuple[float, float]
    anchor: str


@dataclass(frozen=True)
class Radar:
    centre: ClassVar[tuple[int, int]] = (220, 136)
    radius: ClassVar[int] = 96

    title: str
    spokes: Sequence[Spoke]
    rings: Sequence[str]
    curves: Sequence[Curve]


@dataclass(frozen=True)
class _Step:
    items: int
    estimate: FiniteFloat
    low: FiniteFloat
    high: FiniteFloat


@dataclass(frozen=True)
class _Exam:
    trace: tuple[_Step, ...] = ()


def radars_of(runs: Mapping[str, SavedRun]) -> Iterator[Radar]:
    """One for each benchmark whose average spans groups. `runs` begins with the page's own."""
    run = next(iter(runs.values()))
    for outline in run.outlines:
        groups = main_groups(outline.name, run.scopes)
        if sum(_dimension(run, group) is not None for group in groups) >= _LEAST_SPOKES:
            yield _radar(f"{outline.name} by dimension", groups, runs)


def trends_of(runs: Sequence[SavedRun], labels: Sequence[str]) -> Iterator[LineChart]:
    """For each benchmark that several runs have: its score, and then its groups' scores."""
    tops = {scope.name: (scope, run) for run in runs for scope in leading_scopes(run)}
    for scope, last in tops.values():
        name = headline(scope, last.scores[scope.name].metrics)
        if name is None or len(found := _across(runs, scope, name)) < 2:
            continue
        metric = scope.metrics.get(name)
        percent = bool(metric and metric.is_rate)
        caption = "The band joins the 95% intervals."
        if len({each.n for each in found.values()}) > 1:
            caption += " These runs did not all score the same number of items."
        points = [Point(x, each.value, each.low, each.high) for x, each in found.items()]
        title = f"{scope.name} {name} across runs"
        yield LineChart(
            title, [Series(name, points)], percent=percent, x_names=labels, caption=caption
        )
        every = (_group_series(runs, scope, g, name) for g in main_groups(scope.name, last.scopes))
        groups = [series for series in every if series.points]
        if 1 < len(groups) <= _MOST_GROUPS:
            yield LineChart(f"{title}, by group", groups, percent=percent, x_names=labels)


def traces_of(run: SavedRun) -> Iterator[LineChart]:
    exams = run.results["plan"].get("benchmarks", {}) if run.adaptive else {}
    for name, exam in run.read("plan.benchmarks", dict[str, _Exam], exams).items():
        if points := [Point(s.items, s.estimate, s.low, s.high) for s in exam.trace]:
            yield LineChart(
                f"{name}: the estimate, item by item",
                [Series("estimated accuracy", points)],
                x_label="items answered",
                percent=True,
                caption="The accuracy estimated for the whole benchmark, with its 95% interval.",
            )


def _across(runs: Sequence[SavedRun], scope: Scope, name: str) -> dict[int, Estimate]:
    return {
        place: run.scores[scope.name][name]
        for place, run in enumerate(runs)
        if scope.name in run.scores and name in run.scores[scope.name].metrics
    }


def _dimension(run: SavedRun, group: Scope) -> float | None:
    """The mean of those parts of the benchmark's average that lie in the group."""
    top = run.scopes.get(benchmark_of(group))
    average = next(iter(top.averages.values()), None) if top else None
    values = [
        run.scores[scope][metric].value
        for scope, metric in (average.parts if average else ())
        if scope in run.scores and metric in run.scores[scope].metrics
        if run.scopes[scope].tasks.keys() <= group.tasks.keys()
    ]
    return fmean(values) if values else None


def _group_series(runs: Sequence[SavedRun], top: Scope, group: Scope, name: str) -> Series:
    if name in top.averages:
        values = {place: _dimension(run, group) for place, run in enumerate(runs)}
    else:
        values = {place: each.value for place, each in _across(runs, group, name).items()}
    return Series(short_name(group), [Point(x, y) for x, y in values.items() if y is not None])


def _radar(title: str, groups: Sequence[Scope], runs: Mapping[str, SavedRun]) -> Radar:
    def at(spoke: int, share: float) -> tuple[float, float]:
        angle, reach = 2 * math.pi * spoke / len(groups), share * Radar.radius
        x, y = Radar.centre
        return round(x + reach * math.sin(angle), 1), round(y - reach * math.cos(angle), 1)

    def spoke(number: int, group: Scope) -> Spoke:
        own = _dimension(next(iter(runs.values())), group)
        side = at(number, 1)[0] - Radar.centre[0]
        anchor = "middle" if abs(side) < 1 else "start" if side > 0 else "end"
        value = "not run" if own is None else f"{own:.1%}"
        label = at(number, 1.24 if anchor == "middle" else 1.12)
        return Spoke(short_name(group), value, at(number, 1), label, anchor)

    def curve(label: str, run: SavedRun) -> Curve:
        dots = tuple(
            Dot(*at(number, own), f"{label}, {short_name(group)}: {own:.1%}")
            for number, group in enumerate(groups)
            if (own := _dimension(run, group)) is not None
        )
        shape = " ".join(f"{dot.x},{dot.y}" for dot in dots)
        return Curve(label, shape, shape, dots)

    curves = [each for each in (curve(*named) for named in runs.items()) if each.dots]
    return Radar(
        title,
        [spoke(number, group) for number, group in enumerate(groups)],
        [
            " ".join("{},{}".format(*at(number, share)) for number in range(len(groups)))
            for share in (0.25, 0.5, 0.75, 1)
        ],
        curves[:_MOST_SHAPES],
    )
