"""Driving a plan in one process."""

from collections.abc import Sequence

import pytest

from pytest_edueval.plugin import compat
from pytest_edueval.plugin.execute import Executor
from pytest_edueval.plugin.recording import Recorder
from pytest_edueval.plugin.state import TEST


class EndOfRound(pytest.Item):
    """The "next test" at the end of a round, when nobody knows yet what comes next.

    Its parent is the session, so session fixtures, and with them the engine, stay up.
    """

    @classmethod
    def of(cls, session: pytest.Session) -> "EndOfRound":
        """The one of a session."""
        return cls.from_parent(session, name="edueval-teardown", nodeid="edueval::teardown")

    def runtest(self) -> None:
        pass

    def end_session(self) -> None:
        """Tear the session's fixtures down, and show as a test only if that fails."""
        for report in compat.run_unreported(self):
            if report.failed:
                self.ihook.pytest_runtest_logreport(report=report)


class SerialLoop:
    """Takes the place of pytest's loop in a plain run. `start_run` registers it."""

    def __init__(self, recorder: Recorder, executor: Executor) -> None:
        self._recorder = recorder
        self._executor = executor

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        with self._recorder.recording():
            self._run_rounds(session)
        return True

    def _run_rounds(self, session: pytest.Session) -> None:
        next_round = self._recorder.ledger.next_round
        left = {node.stash[TEST].case.key: node for node in session.items if TEST in node.stash}
        chosen = {left.pop(key) for key in next_round()}
        # Ordinary tests run in the first round, where pytest would have run them.
        nodes = [node for node in session.items if node in chosen or TEST not in node.stash]
        end_of_round = EndOfRound.of(session)
        while nodes:
            self._run(session, nodes, end_of_round if left else None)
            nodes = [left.pop(key) for key in next_round()]
        if left:
            end_of_round.end_session()
            session.config.hook.pytest_deselected(items=list(left.values()))
            session.testscollected -= len(left)

    def _run(
        self, session: pytest.Session, nodes: Sequence[pytest.Item], then: EndOfRound | None
    ) -> None:
        self._executor.expect(nodes)
        for node, following in zip(nodes, [*nodes[1:], then], strict=True):
            node.config.hook.pytest_runtest_protocol(item=node, nextitem=following)
            if session.shouldfail:
                raise session.Failed(session.shouldfail)
            if session.shouldstop:
                raise session.Interrupted(session.shouldstop)
