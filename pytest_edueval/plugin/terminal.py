"""What a run prints: progress in place of dots, items in full on request, and the scores."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import pytest

from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.plugin import compat
from pytest_edueval.plugin.execute import OUTCOME
from pytest_edueval.plugin.state import VERDICT
from pytest_edueval.report.closing import closing_lines
from pytest_edueval.report.detail import item_detail
from pytest_edueval.report.progress import Bar, LogLines, Tally
from pytest_edueval.report.text import counted, printable
from pytest_edueval.results.lines import Line
from pytest_edueval.running.ledger import Ledger

_COLOURS = {"right": "green", "scored": "green"}


class Terminal:
    """`Recorder` makes and registers it, calls `item_finished` for each result, then `close`."""

    def __init__(
        self, reporter: pytest.TerminalReporter, ledger: Ledger, nodeids: Mapping[Key, str]
    ) -> None:
        self._reporter = reporter
        self._ledger = ledger
        self._nodeids = set(nodeids.values())
        self._verbosity = reporter.config.get_verbosity()
        self._shows_paths = reporter.showfspath
        self._tally = Tally(len(nodeids))
        self._stream = _own_terminal() if reporter.isatty() and self._verbosity <= 0 else None
        self._bar = None
        if self._stream:
            self._bar = Bar(self._tally, self._stream, colour=reporter.hasmarkup)
        self._lines = LogLines(self._tally, reporter.write_line)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Any:
        outcome = getattr(report, OUTCOME, None)
        if outcome == "":
            return "", "", ""
        if outcome and report.passed:
            return outcome, "", (outcome.upper(), {_COLOURS.get(outcome, "yellow"): True})
        if outcome and report.failed:
            return "failed", "", "FAILED"
        if report.nodeid in self._nodeids and (report.failed or report.skipped):
            return ("skipped", "", "SKIPPED") if report.skipped else ("error", "", "ERROR")
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        is_item = nodeid in self._nodeids
        compat.show_paths(self._reporter, self._shows_paths and not is_item)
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
        reporter, ledger = self._reporter, self._ledger
        verdict = reporter.config.stash.get(VERDICT, None)
        if verdict is None:
            return
        reporter.write_sep("=", printable(f"edueval: {ledger.run.name}"))
        colour, whole = reporter.hasmarkup, self._verbosity > 0
        for text in closing_lines(ledger.run, verdict.results, colour=colour, whole=whole):
            reporter.write_line(text)
        if ledger.cached:
            reporter.write_line(f"{counted(ledger.cached, 'answer')} came from the cache")
        if ledger.stop_reason:
            reporter.write_line(printable(ledger.stop_reason), red=True)
        if verdict.folder:
            reporter.write_line(f"saved in {_short(verdict.folder, reporter.startpath)}")

    def close(self) -> None:
        """No more items will run."""
        self._hide_bar()
        if self._stream:
            self._stream.close()
        self._bar = None

    def item_finished(self, line: Line | None) -> None:
        """Show progress, or the item. None is one that was skipped."""
        self._tally.add(Outcome(line["outcome"]) if line else None, self._ledger.solved)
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


def _own_terminal() -> TextIO | None:
    """A second handle on the terminal, which pytest's capture does not redirect during tests."""
    with suppress(OSError, ValueError):
        return os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding=sys.stdout.encoding)
    return None


def _short(path: Path, start: Path) -> Path:
    return path.relative_to(start) if path.is_relative_to(start) else path
