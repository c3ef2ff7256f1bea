"""Gathering items' findings into a run, saving it, and judging its gates.

This is the part that runs once: in a plain run's only process, or in xdist's controller.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.errors import EduevalError
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.engines.cache.folders import remove
from pytest_edueval.plugin.configuration import Configuration
from pytest_edueval.plugin.entry import usage_errors
from pytest_edueval.plugin.gate_reports import report_gate
from pytest_edueval.plugin.plans import choose_plan
from pytest_edueval.plugin.preparation import Briefing
from pytest_edueval.report.publishing import publish
from pytest_edueval.results import shards
from pytest_edueval.results.lines import Line
from pytest_edueval.results.run import Results, Run, Status
from pytest_edueval.results.saved import RunWriter, new_run_folder


def _open_run(configuration: Configuration, briefing: Briefing) -> Run:
    name = configuration.get("name", briefing.model.spec)
    run = Run(name, briefing.manifest, briefing.model, briefing.judge)
    run.check()
    if briefing.manifest.keys:
        run.plan = choose_plan(configuration, run)
    return run


class Recorder:
    def __init__(
        self, session: pytest.Session, configuration: Configuration, briefing: Briefing
    ) -> None:
        self.run = _open_run(configuration, briefing)
        self.results: Results | None = None
        self.folder: Path | None = None
        self.failure: EduevalError | None = None
        self.cached = 0
        """How many answers came from earlier runs."""
        self.solved = 0
        """How many attempts have ended. They end out of order, and so ahead of the tests."""
        self.listeners: list[Callable[[Line | None], None]] = []
        """Each is told of every finished item. None is one that was skipped."""
        self.closers: list[Callable[[], None]] = []
        """Each is called once no more items will run."""
        self._session = session
        self._configuration = configuration
        self._shard = briefing.shard
        self._writer: RunWriter | None = None
        self._warnings: dict[str, None] = {}
        self._resumable: set[str] = set()
        self._fatal = False

    @property
    def flawless(self) -> bool:
        """Every item that the plan gave has its answer, so nothing is left to resume."""
        errors = any(record.outcome is Outcome.ERROR for record in self.run.records.values())
        return self.run.ended and not (errors or self.failure)

    @contextmanager
    def recording(self) -> Iterator[None]:
        self._begin()
        status: Status = "interrupted"
        try:
            with _interrupt_on_sigterm():
                yield
            if not self.run.ended:
                raise self._session.Failed("the run ended with items left")
            status = "finished"
        except self._session.Failed:
            status = "stopped"
            raise
        finally:
            self._end(status)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Taken off the report, since pytest keeps every report and this holds a whole prompt.
        if (findings := vars(report).pop("edueval", None)) is None:
            return
        self._learn(findings)
        if line := findings.get("line"):
            self.run.add(line)
            self._save(lambda writer: writer.add(line))
        else:
            self.run.skipped.add(Key(*findings["key"]))
        for listener in self.listeners:
            listener(line)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # With more shards than items, one has none, and has done its part.
        if self._shard and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK
        # pytest.exit(returncode=0) must not turn a run that was cut short into a success.
        if self.results and self.run.status != "finished" and not session.exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _learn(self, findings: dict[str, Any]) -> None:
        if "model" in findings:
            self.run.model = ModelInfo(**findings["model"])
        self.solved += findings.get("solved", 0)
        self.cached += findings.get("hits", 0)
        self._warnings.update(dict.fromkeys(findings.get("warnings", ())))
        self._resumable.update(findings.get("resumable", ()))
        self._fatal |= "fatal" in findings

    def _begin(self) -> None:
        with usage_errors():
            if folder := self._choose_folder():
                self._writer = RunWriter(folder, self._json(self.run.results()))
                self.folder = folder
        if shard := self._shard:
            self._save(lambda writer: shards.write_shard(shard, writer.folder))

    def _choose_folder(self) -> Path | None:
        configuration = self._configuration
        out: Path | None = configuration.get("out")
        if not (self.run.manifest.keys or self._shard):
            # An ordinary test run must not trip over a configured folder.
            return out if configuration.source("out").typed else None
        return out or new_run_folder(configuration.file.base, self.run.name)

    def _end(self, status: Status) -> None:
        for close in self.closers:
            close()
        run = self.run
        run.status = "interrupted" if self.failure or self._fatal else status
        results = run.results()
        self.results = results = replace(results, notes=(*results.notes, *self._notes()))
        self._save(lambda writer: writer.finish(self._json(results)))
        if run.status == "finished" and self.flawless:
            for folder in self._resumable:
                remove(Path(folder))
        if not self.failure:
            page = self._configuration.get("html")
            self._save(lambda writer: publish(writer.folder, page, run.manifest.baseline))
        self._session.testscollected += len(results.gates)
        for gate in results.gates:
            passes = run.manifest.inconclusive_passes
            report_gate(self._session.config, gate, inconclusive_passes=passes)

    def _notes(self) -> list[str]:
        notes = [f"warning: {warning}" for warning in self._warnings]
        if self.cached and self._resumable:
            notes.append(
                "this resumed an unfinished run. If the server has other weights now, "
                "pass --edueval-no-cache, or name them with --edueval-model-arg revision=NAME"
            )
        return notes

    def _json(self, results: Results) -> dict[str, Any]:
        content = self.run.to_json(results) | {"cached": self.cached}
        if self._shard:
            content |= {"shard": str(self._shard), "failed_tests": self._session.testsfailed}
        return content

    def _save(self, write: Callable[[RunWriter], None]) -> None:
        try:
            if self._writer:
                write(self._writer)
        except EduevalError as error:
            self.failure = self.failure or error
            self._session.testsfailed += 1
            self._session.shouldfail = str(self.failure)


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
