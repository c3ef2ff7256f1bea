"""Line charts with intervals, as SVG, and a self-contained page of them."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import ClassVar

from pytest_edueval.report.axes import Axis, axis_over
from pytest_edueval.report.document import Block
from pytest_edueval.report.grid import Cell, Grid
from pytest_edueval.report.rendering import render, write_report
from pytest_edueval.report.text import one_line

_MOST_DOTS, _MOST_TICKS = 30, 12
_AXIS_CHARACTERS = 56
_LABEL_WIDTH, _LABEL_HEIGHT, _CHARACTER_WIDTH = 18, 14, 8


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]


@dataclass(frozen=True)
class LineChart:
    title: str
    series: Sequence[Series]
    _: KW_ONLY
    x_label: str = ""
    y_label: str = ""
    percent: bool = False
    """The y values run from 0 to 1, and are shown as percentages."""
    x_names: Sequence[str] = ()
    """Names for x = 0, 1, 2 and so on, in place of numbers."""
    caption: str = ""


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    tip: str


@dataclass(frozen=True)
class Curve:
    name: str
    line: str
    band: str
    dots: tuple[Dot, ...]


@dataclass(frozen=True)
class Drawing:
    """A chart in the coordinates of its SVG."""

    left: ClassVar[int] = 54
    right: ClassVar[int] = 420
    top: ClassVar[int] = 12
    bottom: ClassVar[int] = 222

    chart: LineChart
    x_ticks: tuple[tuple[float, str], ...]
    y_ticks: tuple[tuple[float, str], ...]
    curves: tuple[Curve, ...]
    labels: tuple[Dot | None, ...]
    """Where each of several curves has its name written, at its right end."""
    table: Grid
    """The same figures, for those who cannot or would rather not read the lines."""
    numbered: bool
    """Its `x_names` are too long for the axis, which numbers them instead."""

    @property
    def width(self) -> int:
        """That of the SVG, with room for the labels."""
        longest = max((len(label.tip) for label in self.labels if label), default=0)
        return self.right + 20 + longest * _CHARACTER_WIDTH


def write_charts(
    path: Path,
    title: str,
    charts: Sequence[LineChart],
    about: str = "",
    *,
    warnings: Sequence[str] = (),
    blocks: Sequence[Block] = (),
) -> None:
    """Write a page that needs no network, with `warnings` above the charts and `blocks` below."""
    drawings = [draw(chart) for chart in charts]
    page = render(
        "charts.html", title=title, about=about, warnings=warnings, drawings=drawings, blocks=blocks
    )
    write_report(path, page)


def draw(chart: LineChart) -> Drawing:
    """Lay a chart out. A point that is not finite is left out."""
    drawn = [[p for p in each.points if math.isfinite(p.x + p.y)] for each in chart.series]
    points = [point for each in drawn for point in each]
    up = axis_over(value for point in points for value in (point.y, point.low, point.high))
    names = chart.x_names
    numbered = any((len(name) + 1) * len(names) > _AXIS_CHARACTERS for name in names)
    if names:
        across = Axis((-0.4, len(names) - 0.6))
        places = range(len(names))[:: math.ceil(len(names) / _MOST_TICKS)]
        x_ticks = [(float(n), str(n + 1) if numbered else names[n]) for n in places]
    else:
        whole = all(point.x == round(point.x) for point in points)
        across = axis_over((point.x for point in points), least_step=float(whole))
        x_ticks = [(tick, f"{tick:,.10g}") for tick in across.ticks]

    def x_at(value: float) -> float:
        return round(Drawing.left + across.share(value) * (Drawing.right - Drawing.left), 1)

    def y_at(value: float) -> float:
        return round(Drawing.bottom - up.share(value) * (Drawing.bottom - Drawing.top), 1)

    def curve(name: str, own: Sequence[Point]) -> Curve:
        edge = [(p.x, p.low, p.high) for p in own if p.low is not None and p.high is not None]
        outline = [(x, high) for x, _, high in edge] + [(x, low) for x, low, _ in edge[::-1]]
        dotted = own if len(own) <= _MOST_DOTS else own[-1:]
        return Curve(
            name,
            " ".join(f"{x_at(point.x)},{y_at(point.y)}" for point in own),
            " ".join(f"{x_at(x)},{y_at(y)}" for x, y in outline),
            tuple(Dot(x_at(p.x), y_at(p.y), _tip(chart, name, p)) for p in dotted),
        )

    curves = tuple(curve(each.name, own) for each, own in zip(chart.series, drawn, strict=True))
    return Drawing(
        chart,
        tuple((x_at(tick), label) for tick, label in x_ticks),
        tuple((y_at(t), f"{t * 100:g}%" if chart.percent else f"{t:,g}") for t in up.ticks),
        curves,
        _end_labels(curves) if len(curves) > 1 else (),
        _table(chart, drawn),
        numbered,
    )


def _end_labels(curves: Sequence[Curve]) -> tuple[Dot | None, ...]:
    """Each label is as near to the end of its curve as the others allow."""
    ends = sorted((curve.dots[-1].y, place) for place, curve in enumerate(curves) if curve.dots)
    labels: list[Dot | None] = [None] * len(curves)
    y = -math.inf
    for passed, (end, place) in enumerate(ends):
        lowest = Drawing.bottom - _LABEL_HEIGHT * (len(ends) - 1 - passed)
        y = max(y + _LABEL_HEIGHT, min(end, lowest))
        labels[place] = Dot(Drawing.right + 14, y, one_line(curves[place].name, _LABEL_WIDTH))
    return tuple(labels)


def _table(chart: LineChart, drawn: Sequence[Sequence[Point]]) -> Grid:
    """A row for each x, and a column for each series. A long series is thinned out."""
    columns = [{point.x: _figures(chart, point) for point in own} for own in drawn]
    places = sorted({x for column in columns for x in column})
    kept = places[:: -max(1, math.ceil(len(places) / _MOST_DOTS))][::-1]
    rows = [[Cell(_x_text(chart, x)), *(Cell(own.get(x, "")) for own in columns)] for x in kept]
    return Grid([chart.x_label or "run", *(each.name for each in chart.series)], rows)


def _tip(chart: LineChart, name: str, point: Point) -> str:
    return f"{name}, {_x_text(chart, point.x)}: {_figures(chart, point)}"


def _x_text(chart: LineChart, x: float) -> str:
    return chart.x_names[int(x)] if chart.x_names else f"{x:,.10g}"


def _figures(chart: LineChart, point: Point) -> str:
    form = ".1%" if chart.percent else ".4g"
    if point.low is None or point.high is None:
        return f"{point.y:{form}}"
    return f"{point.y:{form}} ({point.low:{form}} to {point.high:{form}})"
