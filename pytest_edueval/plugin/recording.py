"""From tests' reports to the ledger, and from its verdict back to pytest."""

import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pytest

from pytest_edueval.core.records import Key
from pytest_edueval.plugin import last_failed
from pytest_edueval.plugin.execute import RESULT
from pytest_edueval.plugin.state import OPTIONS, VERDICT, usage_errors
from pytest_edueval.plugin.terminal import Terminal
from pytest_edueval.results.gates import GateResult
from pytest_edueval.results.run import Status
from pytest_edueval.running.ledger import Ledger
from pytest_edueval.running.preparation import PreparedRun

_GATES = "edueval-gates"


class Recorder:
    """Keeps the ledger of a plain run, or of xdist's controller.

    Its driver runs the tests within `recording`. Each item's result arrives on a report. When the
    block ends, for whatever reason, the verdict is stashed and the gates are reported as tests.
    """

    def __init__(
        self, session: pytest.Session, prepared: PreparedRun, nodeids: Mapping[Key, str]
    ) -> None:
        self._options = session.config.stash[OPTIONS]
        self.ledger = Ledger(self._options, prepared)
        self._session = session
        self._nodeids = nodeids
        self._failed: set[str] = set()
        reporter = session.config.pluginmanager.get_plugin("terminalreporter")
        self._terminal = Terminal(reporter, self.ledger, nodeids) if reporter else None

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Save the run that takes place in this block."""
        with usage_errors():
            self.ledger.open()
        for plugin in filter(None, (self, self._terminal)):
            self._session.config.pluginmanager.register(plugin)
        status: Status = "interrupted"
        try:
            with _interrupt_on_sigterm():
                yield
            status = "finished"
        except self._session.Failed:
            status = "stopped"
            raise
        finally:
            self._finish(status)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._failed.add(report.nodeid)
        result = getattr(report, RESULT, None)
        if result is None:
            return
        if self.ledger.add(result) and self._terminal:
            self._terminal.item_finished(result.line)
        if self.ledger.stop_reason:
            self._session.shouldfail = self._session.shouldfail or self.ledger.stop_reason

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        config, items = self._session.config, set(self._nodeids.values())
        verdict = config.stash.get(VERDICT, None)
        if verdict is None:
            return
        judged = any(gate.verdict != "skipped" for gate in verdict.results.gates)
        gates_failed = bool(verdict.failed_gates) if judged and items else None
        last_failed.remember(config, items, self._failed & items, gates_failed=gates_failed)

    def _finish(self, status: Status) -> None:
        if self._terminal:
            self._terminal.close()
        session = self._session
        verdict = session.config.stash[VERDICT] = self.ledger.finish(status, session.testsfailed)
        if session.testscollected:  # skipped gates alone are no reason to exit with 0
            session.testscollected += len(verdict.results.gates)
        for gate in verdict.results.gates:
            self._report_gate(gate, failed=gate.gate in verdict.failed_gates)

    def _report_gate(self, gate: GateResult, *, failed: bool) -> None:
        """As a test case, a gate reaches the terminal and JUnit XML."""
        hook, name = self._session.config.hook, f"gate[{gate.gate}]"
        nodeid, location = f"{_GATES}::{name}", (_GATES, None, name)
        call: tuple[Any, Any] = ("passed", None)
        if failed:
            call = ("failed", gate.reason)
        elif gate.verdict != "passed":
            call = ("skipped", (_GATES, 0, f"Skipped: {gate.reason}"))
        properties: list[tuple[str, object]] = []
        if not self._options.no_junit_properties:
            properties = [("verdict", gate.verdict), ("reason", gate.reason)]
        hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
        when: Any
        outcome: Any
        for when in ("setup", "call", "teardown"):
            outcome, longrepr = call if when == "call" else ("passed", None)
            report = pytest.TestReport(
                nodeid, location, {}, outcome, longrepr, when, user_properties=properties
            )
            hook.pytest_runtest_logreport(report=report)
        hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)


@contextmanager
def _interrupt_on_sigterm() -> Iterator[None]:
    """Schedulers and CI stop a job with SIGTERM, which should save as much as Ctrl-C does."""
    on_main = threading.current_thread() is threading.main_thread()
    if not on_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
