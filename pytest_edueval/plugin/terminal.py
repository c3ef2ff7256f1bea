"""What a run prints: progress in place of dots, items in full on request, and the scores."""

import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import pytest

from pytest_edueval.core.metrics import ACCURACY
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.plugin import compat
from pytest_edueval.plugin.execute import OUTCOME
from pytest_edueval.plugin.state import VERDICT
from pytest_edueval.report.closing import closing_lines
from pytest_edueval.report.detail import item_detail
from pytest_edueval.report.progress import Bar, LogLines, Tally
from pytest_edueval.report.text import counted, printable
from pytest_edueval.results.gates import GateResult
from pytest_edueval.results.lines import Line
from pytest_edueval.results.run import Run
from pytest_edueval.running.ledger import Ledger
from pytest_edueval.running.verdict import Verdict

_COLOURS = {"right": "green", "scored": "green"}
_MOST_GATES, _MOST_ITEMS = 3, 5


class Terminal:
    """`Recorder` makes and registers it, calls `item_finished` for each result, then `close`."""

    def __init__(
        self, reporter: pytest.TerminalReporter, ledger: Ledger, nodeids: Mapping[Key, str]
    ) -> None:
        self._reporter = reporter
        self._ledger = ledger
        self._nodeid_of = nodeids
        self._nodeids = set(nodeids.values())
        self._verbosity = reporter.config.get_verbosity()
        self._shows_paths = reporter.showfspath
        self._tally = Tally(len(nodeids), biased=bool(ledger.run.plan.biased))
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
        for text in self._where_to_look(verdict):
            reporter.write_line(printable(text))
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

    def _where_to_look(self, verdict: Verdict) -> Iterator[str]:
        """For each failed gate, the tests to run first, and then the command that lists all."""
        run, here = self._ledger.run, self._reporter.startpath
        failed = [gate for gate in verdict.results.gates if gate.gate in verdict.failed_gates]
        shown: set[Key] = set()
        for gate in failed[:_MOST_GATES]:
            keys = gate.items or _wrong_items(run, gate)
            keys = [key for key in keys if key in self._nodeid_of][:_MOST_ITEMS]
            if not shown.issuperset(keys):
                yield f"{_heading(gate)} under {gate.gate}:"
                root = self._reporter.config.rootpath
                yield from (f"  {_as_argument(self._nodeid_of[key], root, here)}" for key in keys)
                shown.update(keys)
        if not (shown and verdict.folder):
            return
        command = ["edueval", "report", str(_short(verdict.folder, here))]
        if run.manifest.baseline and any(gate.items for gate in failed):
            command[1:2] = ["compare", str(_short(Path(run.manifest.baseline), here))]
            command.append("--all")
        yield f"see them all with: {shlex.join(command)}"

    def _hide_bar(self) -> None:
        if self._bar:
            self._bar.hide()


def _wrong_items(run: Run, gate: GateResult) -> list[Key]:
    """Those behind a threshold on accuracy, which has no baseline to tell what is new."""
    scope = run.scopes.get(gate.scope or "")
    if scope is None or gate.metric != ACCURACY.name or gate.baseline is not None:
        return []
    return [
        key
        for key, record in run.records.items()
        if key.task_name in scope.tasks and record.outcome is not Outcome.RIGHT
        if scope.facet is None or scope.facet in record.facets
    ]


def _heading(gate: GateResult) -> str:
    if not gate.items:
        return "not right"
    return "newly wrong" if gate.metric == ACCURACY.name else "most changed"


def _as_argument(nodeid: str, root: Path, here: Path) -> str:
    """A node id starts at the rootdir, and an argument of pytest at the working directory."""
    file, separator, test = nodeid.partition("::")
    if not (file and (root / file).is_file()):  # a task's tests are in no file
        return nodeid
    return f"{os.path.relpath(root / file, here)}{separator}{test}"


def _own_terminal() -> TextIO | None:
    """A second handle on the terminal, which pytest's capture does not redirect during tests."""
    with suppress(OSError, ValueError):
        return os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding=sys.stdout.encoding)
    return None


def _short(path: Path, start: Path) -> Path:
    return path.relative_to(start) if path.is_relative_to(start) else path
