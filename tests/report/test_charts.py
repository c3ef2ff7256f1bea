import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edueval.core.errors import SaveError
from pytest_edueval.report.axes import axis_over
from pytest_edueval.report.charts import Drawing, LineChart, Point, Series, draw, write_charts


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=5))
def test_an_axis_holds_its_values_in_a_few_ticks(values):
    ticks = axis_over(values).ticks
    slack = (ticks[1] - ticks[0]) * 1e-6
    assert 2 <= len(ticks) <= 8
    assert ticks[0] - slack <= min(values) <= max(values) <= ticks[-1] + slack


def test_a_perfect_score_has_no_tick_above_it():
    assert axis_over([1.0, 1.0]).ticks[-1] == 1


def test_points_are_placed_in_proportion_and_undefined_ones_left_out():
    points = [Point(0, 0), Point(5, 0.5), Point(7, math.nan), Point(10, 1)]
    [curve] = draw(LineChart("", [Series("a", points)])).curves
    left, right, top, bottom = Drawing.left, Drawing.right, Drawing.top, Drawing.bottom
    middle = ((left + right) / 2, (top + bottom) / 2)
    assert [(dot.x, dot.y) for dot in curve.dots] == [(left, bottom), middle, (right, top)]


def test_a_page_of_charts_escapes_all_text(tmp_path):
    text = "<img src=x>"
    series = [Series(text, [Point(0, 0.5, 0.4, 0.6)]), Series("empty", [])]
    chart = LineChart(text, series, x_label=text, y_label=text, x_names=[text], caption=text)
    write_charts(tmp_path / "new" / "charts.html", text, [chart], text)
    page = (tmp_path / "new" / "charts.html").read_text()
    assert "<img" not in page
    assert "&lt;img src=x&gt;: 0.5 (0.4 to 0.6)" in page


def test_a_folder_is_not_a_page(tmp_path):
    with pytest.raises(SaveError, match="it is a folder"):
        write_charts(tmp_path, "title", [])
