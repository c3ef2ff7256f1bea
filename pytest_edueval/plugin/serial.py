"""Driving a plan in one process."""

from collections.abc import Sequence

import pytest
from _pytest.runner import runtestprotocol  # the only way to run an item without reporting it

from pytest_edueval.plugin.collection import TEST
from pytest_edueval.plugin.execution import Executor
from pytest_edueval.results.run import Run


class Pause(pytest.Item):
    """The "next test" at the end of a round, when nobody knows yet what comes next.

    Its parent is the session, so session fixtures, and with them the engine, stay up.
    """

    @classmethod
    def of(cls, session: pytest.Session) -> "Pause":
        return cls.from_parent(session, name="edueval-teardown", nodeid="edueval::teardown")

    def runtest(self) -> None:
        pass

    def end_session(self) -> None:
        """Tear the session's fixtures down, and show as a test only if that fails."""
        reports = runtestprotocol(self, log=False, nextitem=None)
        for report in reports:
            if report.failed:
                self.ihook.pytest_runtest_logreport(report=report)


class SerialLoop:
    def __init__(self, run: Run, executor: Executor) -> None:
        self._next_round = run.next_round
        self._executor = executor

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        left = {node.stash[TEST].case.key: node for node in session.items if TEST in node.stash}
        chosen = {left.pop(key) for key in self._next_round()}
        # Ordinary tests run in the first round, where pytest would have run them.
        nodes = [node for node in session.items if node in chosen or TEST not in node.stash]
        pause = Pause.of(session)
        while nodes:
            self._run(session, nodes, pause if left else None)
            last = not left
            nodes = [left.pop(key) for key in self._next_round()]
            if last:
                return True
        pause.end_session()
        session.config.hook.pytest_deselected(items=list(left.values()))
        session.testscollected -= len(left)
        return True

    def _run(
        self, session: pytest.Session, nodes: Sequence[pytest.Item], then: Pause | None
    ) -> None:
        self._executor.expect(nodes)
        for node, following in zip(nodes, [*nodes[1:], then], strict=True):
            node.config.hook.pytest_runtest_protocol(item=node, nextitem=following)
            if session.shouldfail:
                raise session.Failed(session.shouldfail)
            if session.shouldstop:
                raise session.Interrupted(session.shouldstop)
