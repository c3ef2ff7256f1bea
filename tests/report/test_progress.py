import io
from types import SimpleNamespace

import pytest

from pytest_edueval.core.records import Outcome
from pytest_edueval.report import progress
from pytest_edueval.report.progress import Bar, LogLines, Tally


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100.0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def test_accuracy_is_over_the_items_that_were_right_or_not(clock):
    tally = Tally(10)
    for outcome in (Outcome.RIGHT, Outcome.CUT_OFF, Outcome.SCORED, Outcome.ERROR, None):
        tally.add(outcome)
    assert str(tally) == "5/10 items, accuracy 50.0%, 1 error"


def test_the_time_left_does_not_count_loading_the_model(clock):
    tally = Tally(12)
    assert str(tally).endswith("waiting for the model")
    for wait in (600, 9):
        clock.now += wait
        tally.add(Outcome.RIGHT)
    assert str(tally).endswith("0:01:30 left")


def test_the_time_left_goes_by_the_items_solved_and_not_by_those_tested(clock):
    tally = Tally(100)
    tally.add(Outcome.RIGHT, solved=10)
    clock.now += 20
    tally.add(Outcome.RIGHT, solved=50)
    clock.now += 5
    assert str(tally) == "2/100 items, accuracy 100.0%, 0:00:20 left"


def test_a_log_gets_a_line_now_and_then(clock):
    written = []
    lines = LogLines(Tally(3), written.append, every=30)
    for _ in range(10):
        clock.now += 10
        lines.tick()
    assert len(written) == 3


def test_the_bar_gives_the_cursor_back(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen = io.StringIO()
    bar = Bar(Tally(3), screen, colour=False)
    bar.show()
    bar.hide()
    assert "0/3 items" in screen.getvalue()
    assert screen.getvalue().rindex("\x1b[?25h") > screen.getvalue().rindex("\x1b[?25l")
    assert not bar.visible
