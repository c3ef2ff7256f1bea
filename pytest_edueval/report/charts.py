"""Line charts with intervals, as SVG, and a self-contained page of them."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import ClassVar

from pytest_edueval.report.axes import Axis, axis_over
from pytest_edueval.report.rendering import render, write_report

_MOST_DOTS, _MOST_LABELS = 30, 6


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


def write_charts(path: Path, title: str, charts: Sequence[LineChart], about: str = "") -> None:
    """Write a page that needs no network. All text is escaped."""
    drawings = [draw(chart) for chart in charts]
    write_report(path, render("charts.html", title=title, about=about, drawings=drawings))


def draw(chart: LineChart) -> Drawing:
    drawn = [[p for p in each.points if math.isfinite(p.x + p.y)] for each in chart.series]
    points = [point for each in drawn for point in each]
    up = axis_over(value for point in points for value in (point.y, point.low, point.high))
    if names := chart.x_names:
        across = Axis((-0.4, len(names) - 0.6))
        x_ticks = _named_ticks(names)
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

    return Drawing(
        chart,
        tuple((x_at(tick), label) for tick, label in x_ticks),
        tuple((y_at(t), f"{t * 100:g}%" if chart.percent else f"{t:,g}") for t in up.ticks),
        tuple(curve(each.name, own) for each, own in zip(chart.series, drawn, strict=True)),
    )


def _named_ticks(names: Sequence[str]) -> list[tuple[float, str]]:
    """As many names as fit. A long one keeps its end, where checkpoints' names differ."""
    places = range(len(names))[:: -math.ceil(len(names) / _MOST_LABELS)]
    room = 56 // len(places)
    return [(n, names[n] if len(names[n]) <= room else f"…{names[n][1 - room :]}") for n in places]


def _tip(chart: LineChart, name: str, point: Point) -> str:
    form = ".1%" if chart.percent else ".4g"
    where = chart.x_names[int(point.x)] if chart.x_names else f"{point.x:,.10g}"
    tip = f"{name}, {where}: {point.y:{form}}"
    if point.low is None or point.high is None:
        return tip
    return f"{tip} ({point.low:{form}} to {point.high:{form}})"
