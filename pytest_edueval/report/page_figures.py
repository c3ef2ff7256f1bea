"""The page's figures: dimensions as a radar, scores across runs, and an adaptive test's course."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import ClassVar

from pydantic import FiniteFloat

from pytest_edueval.core.errors import some
from pytest_edueval.core.outline import Scope
from pytest_edueval.report.charts import Curve, Dot, LineChart, Point, Series
from pytest_edueval.report.leaderboard.boards import Board
from pytest_edueval.report.leaderboard.ranking import Row
from pytest_edueval.report.leaderboard.tables import Leaderboard
from pytest_edueval.report.scopes import benchmark_of, main_groups, short_name
from pytest_edueval.results.loading import SavedRun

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
            alike = {label: each for label, each in runs.items() if each is run or not each.bias}
            yield _radar(f"{outline.name} by dimension", groups, alike)


def trends_of(leaderboard: Leaderboard) -> Iterator[LineChart]:
    """For each table of the ranking: its score along the runs, and then its groups' scores."""
    for standings in leaderboard.tables:
        rows = {row.name: row for row in standings.rows if row.entrant}
        every = [each for each in leaderboard.entrants if each.name in rows]
        drawn = [each for each in every if _is_comparable(rows[each.name])]
        steps = [each.step for each in drawn if each.step is not None]
        by_step = len(set(steps)) == len(steps) > 1
        if by_step:
            drawn = [each for each in drawn if each.step is not None]
        if len(drawn) > 1:
            places = steps if by_step else range(len(drawn))
            placed = {x: rows[each.name] for x, each in zip(places, drawn, strict=True)}
            names = {each.name for each in drawn}
            left_out = [each.name for each in every if each.name not in names]
            yield from _trends(standings.board, placed, left_out, by_step=by_step)


def _is_comparable(row: Row) -> bool:
    finished = all(run.status == "finished" for run in row.entrant.runs) if row.entrant else False
    return finished and row.rank is not None and not row.unlike


def _trends(
    board: Board, rows: Mapping[int, Row], left_out: Sequence[str], *, by_step: bool
) -> Iterator[LineChart]:
    main = board.main
    scores = {x: row.scores[main] for x, row in rows.items()}
    caption = ["The band joins the 95% intervals."]
    if any(score.estimated for score in scores.values()):
        caption.append("Some points are estimates from a part of the items.")
    elif len({score.n for score in scores.values()}) > 1:
        caption.append("These runs did not all score the same number of items.")
    if left_out:
        caption.append(f"Left out, as they do not belong on this line: {some(left_out, 8)}.")
    points = [Point(x, score.value, score.low, score.high) for x, score in scores.items()]
    chart = LineChart(
        f"{main.scope} {main.label} {'by step' if by_step else 'across runs'}",
        [Series(main.label, points)],
        x_label="step" if by_step else "",
        percent=main.metric.is_rate,
        x_names=() if by_step else [row.name for row in rows.values()],
        caption=" ".join(caption),
    )
    yield chart
    runs = {x: _run_of(row, main.scope) for x, row in rows.items()}
    scopes = next(iter(runs.values())).scopes
    every = (_group_series(runs, board, group) for group in main_groups(main.scope, scopes))
    groups = [series for series in every if series.points]
    if 1 < len(groups) <= _MOST_GROUPS:
        yield replace(chart, title=f"{chart.title}, by group", series=groups, caption="")


def _run_of(row: Row, scope: str) -> SavedRun:
    assert row.entrant
    return max(row.entrant.runs, key=lambda run: scope in run.scores)


def traces_of(run: SavedRun) -> Iterator[LineChart]:
    """The course of each adaptive test."""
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


def _group_series(runs: Mapping[int, SavedRun], board: Board, group: Scope) -> Series:
    def value(run: SavedRun) -> float | None:
        if board.parts:
            return _dimension(run, group)
        own = run.scores.get(group.name)
        score = own.metrics.get(board.main.metric.name) if own else None
        return score.value if score else None

    values = {x: value(run) for x, run in runs.items()}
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
