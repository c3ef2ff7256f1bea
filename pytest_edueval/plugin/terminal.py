"""What a run prints: progress in place of dots, items in full on request, and the scores."""

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import pytest

from pytest_edueval.core.records import Outcome
from pytest_edueval.plugin.recording import Recorder
from pytest_edueval.report.closing import closing_lines
from pytest_edueval.report.detail import item_detail
from pytest_edueval.report.progress import Bar, LogLines, Tally
from pytest_edueval.report.text import counted, printable
from pytest_edueval.results.lines import Line

_COLOURS = {"right": "green", "scored": "green"}


class Terminal:
    def __init__(
        self, reporter: pytest.TerminalReporter, recorder: Recorder, nodeids: Collection[str]
    ) -> None:
        """`nodeids` are those of the benchmark tests."""
        self._reporter = reporter
        self._recorder = recorder
        self._nodeids = nodeids
        self._verbosity = reporter.config.get_verbosity()
        self._shows_paths = reporter.showfspath
        self._tally = Tally(len(nodeids))
        self._stream = _own_terminal() if reporter.isatty() and self._verbosity <= 0 else None
        self._bar = self._stream and Bar(self._tally, self._stream, colour=reporter.hasmarkup)
        self._lines = LogLines(self._tally, reporter.write_line)
        recorder.listeners.append(self._item_finished)
        recorder.closers.append(self._close)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Any:
        if outcome := getattr(report, "edueval_outcome", None):
            return outcome, "", (outcome.upper(), {_COLOURS.get(outcome, "yellow"): True})
        if report.nodeid in self._nodeids and not report.passed:
            return ("skipped", "", "SKIPPED") if report.skipped else ("error", "", "ERROR")
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        is_item = nodeid in self._nodeids
        self._reporter.showfspath = self._shows_paths and not is_item
        if not is_item:
            self._hide_bar()
        elif self._bar and not self._bar.visible:
            self._reporter.ensure_newline()
            self._reporter.flush()
            self._bar.show()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.nodeid not in self._nodeids:
            self._hide_bar()

    @pytest.hookimpl(tryfirst=True)
    def pytest_exception_interact(self) -> None:
        if self._reporter.config.getoption("usepdb", False):
            self._hide_bar()

    def pytest_enter_pdb(self) -> None:
        self._hide_bar()

    def pytest_terminal_summary(self) -> None:
        recorder, reporter = self._recorder, self._reporter
        run, results = recorder.run, recorder.results
        if results is None:
            return
        reporter.write_sep("=", printable(f"edueval: {run.name}"))
        for text in closing_lines(
            run, results, colour=reporter.hasmarkup, whole=self._verbosity > 0
        ):
            reporter.write_line(text)
        if recorder.cached:
            reporter.write_line(f"{counted(recorder.cached, 'answer')} came from the cache")
        if recorder.failure:
            reporter.write_line(printable(str(recorder.failure)), red=True)
        elif recorder.folder:
            reporter.write_line(f"saved in {_short(recorder.folder, reporter.startpath)}")

    def _close(self) -> None:
        self._hide_bar()
        if self._stream:
            self._stream.close()
        self._bar = None

    def _item_finished(self, line: Line | None) -> None:
        self._tally.add(Outcome(line["outcome"]) if line else None, self._recorder.solved)
        single = self._tally.total == 1
        if line and (single or self._verbosity > 0):
            self._hide_bar()
            for text in item_detail(line, whole=single or self._verbosity > 1):
                self._reporter.write_line(text)
        elif not self._bar:
            self._lines.tick()

    def _hide_bar(self) -> None:
        if self._bar:
            self._bar.hide()


def attach_terminal(config: pytest.Config, recorder: Recorder, nodeids: Collection[str]) -> None:
    if reporter := config.pluginmanager.get_plugin("terminalreporter"):
        config.pluginmanager.register(Terminal(reporter, recorder, nodeids))


def _own_terminal() -> TextIO | None:
    """A second handle on the terminal, which pytest's capture does not redirect during tests."""
    with suppress(OSError, ValueError):
        return os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding=sys.stdout.encoding)
    return None


def _short(path: Path, start: Path) -> Path:
    return path.relative_to(start) if path.is_relative_to(start) else path
