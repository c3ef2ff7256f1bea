"""A worker's half: brief the controller, solve what is leased, and send findings on reports."""

from __future__ import annotations

import json
import os
import signal
from collections.abc import Generator, Sequence
from typing import Any

import pytest

from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.hashing import plain
from pytest_edueval.engines.cache.folders import remove
from pytest_edueval.plugin.answering import Answerer
from pytest_edueval.plugin.collection import TEST
from pytest_edueval.plugin.configuration import Configuration
from pytest_edueval.plugin.distributed.links import KEY
from pytest_edueval.plugin.distributed.processes import end_group, lead_own_group
from pytest_edueval.plugin.execution import Executor
from pytest_edueval.plugin.models import Seat
from pytest_edueval.plugin.preparation import Briefing
from pytest_edueval.plugin.serial import Pause

_CLOSED = ("closed", None)


class Worker:
    def __init__(self, workerinput: dict[str, Any]) -> None:
        self._told = told = workerinput[KEY]
        self.seat = Seat(
            workerinput["workerid"], workerinput["workercount"], told["gpus"], told["crowded"]
        )

    @classmethod
    def of(cls, config: pytest.Config) -> Worker | None:
        workerinput = getattr(config, "workerinput", None)
        if workerinput is not None and KEY not in workerinput:
            raise pytest.UsageError("edueval: the controller needs this plugin, too.")
        return None if workerinput is None else cls(workerinput)

    def refuse(self, error: UsageError) -> None:
        """Raised here, it would reach the user as a crash under xdist 3.8."""
        self._told["channel"].send(json.dumps({"refusal": str(error)}))

    def join(
        self,
        session: pytest.Session,
        items: Sequence[pytest.Item],
        briefing: Briefing,
        executor: Executor,
        answerer: Answerer,
        configuration: Configuration,
    ) -> None:
        told = self._told
        if told["orphans"]:
            end_group(told["orphans"])
        group = lead_own_group() if told["own_process"] else None
        message = {
            "briefing": plain(briefing),
            "positions": [at for at, node in enumerate(items) if TEST in node.stash],
            "groups": {at: _xdist_group(n) for at, n in enumerate(items) if TEST not in n.stash},
            "configured_gates": sorted(configuration.gates()),
            "concurrency": answerer.concurrency,
            "process_group": group,
        }
        told["channel"].send(json.dumps(message))
        shift = _Shift(session, executor, None if told["local"] else answerer, group)
        session.config.pluginmanager.register(shift)
        told["channel"].setcallback(shift.receive, endmarker=_CLOSED)


class _Shift:
    """The hooks of a worker that has joined a run."""

    def __init__(
        self,
        session: pytest.Session,
        executor: Executor,
        remote_answerer: Answerer | None,
        group: int | None,
    ) -> None:
        self._session = session
        self._executor = executor
        self._remote_answerer = remote_answerer
        self._group = group
        self._leaving = False

    def receive(self, message: tuple[str, Any]) -> None:
        """Called on execnet's thread, before xdist queues the tests that a lease announces."""
        command, argument = message
        if command == "lease":
            self._executor.expect(self._session.items[position] for position in argument)
        elif command == "stop":
            self._session.shouldfail = self._session.shouldfail or argument
        elif command == "done" and self._remote_answerer:
            for folder in self._remote_answerer.resumable:  # out of the controller's reach
                remove(folder)
        elif self._group and not self._leaving and command in ("interrupt", "closed"):
            # Outside the terminal's process group, no signal from there arrives by itself.
            self._leaving = True
            os.killpg(self._group, signal.SIGINT if command == "interrupt" else signal.SIGKILL)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, Any]:
        # xdist holds each test until it knows the next. This one follows a round's last.
        session.items.append(Pause.of(session))
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> Any:
        if not isinstance(item, Pause):
            return None
        if nextitem is None:
            item.end_session()
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        if findings := vars(report).get("edueval"):
            vars(report)["edueval"] = json.dumps(findings)  # execnet refuses a lone surrogate
        yield
        vars(report).pop("edueval", None)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._leaving = True


def _xdist_group(node: pytest.Item) -> str:
    marks = node.iter_markers("xdist_group")
    names = {str(m.args[0] if m.args else m.kwargs.get("name", "default")) for m in marks}
    return "_".join(sorted(names))
