"""Gathering items' findings into a run, saving it, and reporting its gates as test cases."""

import signal
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.errors import SaveError
from pytest_edueval.core.records import Key
from pytest_edueval.plugin.entry import usage_errors
from pytest_edueval.plugin.publishing import publish
from pytest_edueval.results.gates import GateResult
from pytest_edueval.results.lines import Line
from pytest_edueval.results.run import Results, Run, Status
from pytest_edueval.results.saved import RunWriter

GATES = "edueval-gates"


class Recorder:
    def __init__(
        self,
        session: pytest.Session,
        run: Run,
        folder: Callable[[], Path | None],
        page: Path | None,
    ) -> None:
        self.run = run
        self.results: Results | None = None
        self.folder: Path | None = None
        self.failure: SaveError | None = None
        self.listeners: list[Callable[[Line | None], None]] = []
        """Each is told of every finished item. None is one that was skipped."""
        self._session = session
        self._choose_folder = folder
        self._page = page
        self._writer: RunWriter | None = None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self) -> Generator[None, Any, Any]:
        self._begin()
        status: Status = "interrupted"
        try:
            with _interrupt_on_sigterm():
                result = yield
            status = "finished"
        except self._session.Failed:
            status = "stopped"
            raise
        finally:
            self._end(status)
        return result

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Taken off the report, since pytest keeps every report and this holds a whole prompt.
        if (findings := vars(report).pop("edueval", None)) is None:
            return
        if "model" in findings:
            self.run.model = ModelInfo(**findings["model"])
        if line := findings.get("line"):
            self.run.add(line)
            self._save(lambda writer: writer.add(line))
        else:
            self.run.skipped.add(Key(*findings["key"]))
        for listener in self.listeners:
            listener(line)

    def _begin(self) -> None:
        self._session.testscollected += len(self.run.manifest.gates)
        with usage_errors():
            if folder := self._choose_folder():
                self._writer = RunWriter(folder, self.run.to_json(self.run.results()))
                self.folder = folder

    def _end(self, status: Status) -> None:
        self.run.status = "interrupted" if self.failure else status
        self.results = results = self.run.results()
        self._save(lambda writer: writer.finish(self.run.to_json(results)))
        if not self.failure:
            self._save(
                lambda writer: publish(writer.folder, self._page, self.run.manifest.baseline)
            )
        for gate in results.gates:
            self._report(gate)

    def _save(self, write: Callable[[RunWriter], None]) -> None:
        try:
            if self._writer:
                write(self._writer)
        except SaveError as error:
            self.failure = self.failure or error
            self._session.testsfailed += 1
            self._session.shouldfail = str(self.failure)

    def _report(self, gate: GateResult) -> None:
        hook, name = self._session.config.hook, f"gate[{gate.gate}]"
        nodeid, location = f"{GATES}::{name}", (GATES, None, name)
        excused = gate.verdict == "inconclusive" and self.run.manifest.inconclusive_passes
        verdict: tuple[Any, Any] = ("failed", gate.reason)
        if gate.verdict == "passed":
            verdict = ("passed", None)
        elif gate.verdict == "skipped" or excused:
            verdict = ("skipped", (GATES, 0, f"Skipped: {gate.reason}"))
        properties: list[tuple[str, object]] = [("verdict", gate.verdict), ("reason", gate.reason)]
        hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
        when: Any
        outcome: Any
        for when in ("setup", "call", "teardown"):
            outcome, longrepr = verdict if when == "call" else ("passed", None)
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
