"""A worker's half: tell the controller what was collected, solve what is leased, send results."""

import json
import os
import signal
import threading
from collections.abc import Generator, Sequence
from contextlib import suppress
from typing import Any

import pytest

from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.processes import group_members, kill_and_wait
from pytest_edueval.engines.cache.folders import remove
from pytest_edueval.plugin import compat
from pytest_edueval.plugin.execute import RESULT, Executor
from pytest_edueval.plugin.payloads import ResultCodec, WorkerRun
from pytest_edueval.plugin.serial import EndOfRound
from pytest_edueval.plugin.state import OPTIONS, TEST, is_worker
from pytest_edueval.plugin.wire import KEY, Command, Signal, WorkerInput
from pytest_edueval.running.answering import Answerer
from pytest_edueval.running.models import WorkerInfo
from pytest_edueval.running.preparation import PreparedRun


class Worker:
    """The hooks of a worker that has benchmarks. `start_run` makes it, which joins the run.

    From then on it takes the controller's commands on execnet's thread, and sends a sign of life
    every second. xdist itself sends the tests, and carries their reports back.
    """

    def __init__(
        self,
        session: pytest.Session,
        items: Sequence[pytest.Item],
        prepared: PreparedRun,
        executor: Executor,
        answerer: Answerer,
    ) -> None:
        self._session = session
        self._executor = executor
        self._answerer = answerer
        self._input = _input_of(session.config)
        self._codec = ResultCodec()
        self._leaving = False
        self._ended = threading.Event()
        session.config.add_cleanup(self._ended.set)
        if self._input["orphans"]:
            kill_and_wait(group_members(self._input["orphans"]))
        self._group = _lead_own_group() if self._input["own_process"] else None
        run = WorkerRun(
            prepared,
            tuple(at for at, node in enumerate(items) if TEST in node.stash),
            {at: _xdist_group(node) for at, node in enumerate(items) if TEST not in node.stash},
            tuple(sorted(session.config.stash[OPTIONS].active_gates)),
            self._group,
        )
        channel = self._input["channel"]
        channel.send(tuple(Signal("joined", run.to_json())))
        channel.setcallback(self._receive, endmarker=tuple(Command("closed")))
        threading.Thread(target=self._send_signs_of_life, name="edueval-alive", daemon=True).start()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, Any]:
        # xdist holds each test until it knows the next. This one follows a round's last.
        compat.append_test(session, EndOfRound.of(session))
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> Any:
        if not isinstance(item, EndOfRound):
            return None
        if nextitem is None:
            item.end_session()
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if result := getattr(report, RESULT, None):
            setattr(report, RESULT, self._codec.encode(result))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._leaving = True

    def _receive(self, message: tuple[Any, ...]) -> None:
        """Called on execnet's thread, before xdist queues the tests that a lease announces."""
        command = Command(*message)
        if command.kind == "lease":
            self._executor.expect(self._session.items[at] for at in command.positions)
        elif command.kind == "stop":
            self._session.shouldfail = self._session.shouldfail or command.reason
        elif command.kind == "done":
            # The controller removes those on its own host.
            for folder in () if self._input["local"] else self._answerer.resume_folders:
                remove(folder)
        elif self._group and not self._leaving:
            # Outside the terminal's process group, no signal from there arrives by itself.
            self._leaving = True
            os.killpg(self._group, signal.SIGINT if command.kind == "interrupt" else signal.SIGKILL)

    def _send_signs_of_life(self) -> None:
        with suppress(OSError):
            while not self._ended.wait(1):
                self._input["channel"].send(tuple(Signal("alive")))


def worker_info(config: pytest.Config) -> WorkerInfo | None:
    """None in a process that is no worker."""
    if not is_worker(config):
        return None
    ours, xdists = _input_of(config), vars(config)["workerinput"]
    return WorkerInfo(xdists["workerid"], xdists["workercount"], ours["gpus"], ours["shares_gpus"])


def refuse(config: pytest.Config, error: UsageError) -> None:
    """Have the controller raise it. Raised here, it would show as a crash under xdist 3.8."""
    _input_of(config)["channel"].send(tuple(Signal("refused", json.dumps(str(error)))))


def _input_of(config: pytest.Config) -> WorkerInput:
    found: WorkerInput | None = vars(config)["workerinput"].get(KEY)
    if found is None:
        raise pytest.UsageError("edueval: the controller needs this plugin, too.")
    return found


def _lead_own_group() -> int | None:
    """Subprocesses inherit the group, so they can be found after their parent has died."""
    with suppress(AttributeError, OSError):  # Windows has no groups; a session's leader has one
        os.setpgid(0, 0)
    return os.getpid() if hasattr(os, "getpgrp") and os.getpgrp() == os.getpid() else None


def _xdist_group(node: pytest.Item) -> str:
    marks = node.iter_markers("xdist_group")
    names = {str(m.args[0] if m.args else m.kwargs.get("name", "default")) for m in marks}
    return "_".join(sorted(names))
