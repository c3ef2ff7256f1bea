"""Telling each item's `Grading` what happens in its test. This runs wherever tests do."""

import re
from collections.abc import Generator, Iterable

import pytest

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import EduevalError, explain
from pytest_edueval.core.items import Attempt
from pytest_edueval.core.records import Outcome
from pytest_edueval.plugin import compat
from pytest_edueval.plugin.state import GRADING, TEST
from pytest_edueval.report.text import printable
from pytest_edueval.running.answering import Answerer
from pytest_edueval.running.grading import Grading
from pytest_edueval.running.options import Options

RESULT = "edueval_result"
"""The attribute of a test's last report that carries its `ItemResult`."""
OUTCOME = "edueval_outcome"
"""The attribute of a call's report that names its outcome. It is empty for a subtest."""

_NOT_RIGHT = (AssertionError, pytest.xfail.Exception)
_SKIPS = (pytest.skip.Exception, pytest.xfail.Exception)
_COLOUR = re.compile("\x1b\\[[0-9;]*m")
_GRADED_ASSERTION = (
    "These items are graded, not right or wrong, so a failed assertion is an error. For them to be "
    "right or wrong, the task needs the accuracy metric, and the test an assert statement or "
    "graded=False in its marker."
)


class Executor:
    """The hooks around each benchmark test. `start_run` registers it after all other plugins.

    So it sees an exception before any of them, and a report after all of them. The driver calls
    `expect` ahead of the tests. An item's result leaves on the report of its teardown.
    """

    def __init__(self, options: Options, answerer: Answerer) -> None:
        self._options = options
        self._answerer = answerer
        self._running: pytest.Item | None = None
        self._reports: list[pytest.TestReport] = []
        self._in_body = False
        self._will_run_again = False

    def expect(self, nodes: Iterable[pytest.Item]) -> None:
        """Start solving the items of tests that are about to run."""
        self._answerer.expect(node.stash[TEST].case for node in nodes if _will_need_attempt(node))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if TEST not in item.stash:
            return (yield)
        item.stash[GRADING] = Grading(item.stash[TEST], self._answerer)
        self._running = item
        try:
            return (yield)
        finally:
            self._running = None
            del item.stash[GRADING]

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        if item is not self._running:
            return (yield)
        self._reports, self._will_run_again = [], False
        item.stash[GRADING].start()
        yield
        _fail_without_data(item)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        if item is not self._running or not isinstance(item, pytest.Function):
            return (yield)
        grading = item.stash[GRADING]
        given = item.funcargs.get("attempt", grading.attempt)
        if given is not grading.attempt:
            grading.judges(given)
        grading.calls_engine = grading.attempt is None and "edueval_engine" in item.funcargs
        self._in_body = True
        try:
            if grading.test.task.graded or self._options.fail_wrong:
                return (yield)
            with compat.unexplained_comparisons():
                return (yield)
        finally:
            self._in_body = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if item is not self._running:
            return (yield)
        grading = item.stash[GRADING]
        raised = call.excinfo.value if call.excinfo else None
        decides = call.when == "call" and not grading.test.task.graded
        if decides and isinstance(raised, _NOT_RIGHT):
            grading.assertion_failed(str(raised))
            if not self._options.fail_wrong:
                compat.forget_exception(call)
        elif isinstance(raised, _SKIPS):
            grading.skipped(str(raised))
        elif raised is not None:
            grading.erred(_cause(raised))
        report = yield
        if raised is None and _failed_by_another_plugin(report):
            text = _COLOUR.sub("", report.longreprtext)
            if decides:
                grading.assertion_failed(text)
            else:
                grading.erred(text or f"another plugin failed this test's {call.when}")
        if call.when == "call" and not self._in_body:
            grading.ran()
        self._settle(report, call, raised, grading)
        if self._reports:
            compat.share_keywords(report, self._reports[0])
        self._reports.append(report)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        node = self._running
        if node is not None and report.nodeid == node.nodeid:
            # pytest-rerunfailures marks the phase for which it will run the test again.
            self._will_run_again |= str(report.outcome) == "rerun"
            if report.when == "teardown" and not self._will_run_again:
                self._attach_result(node, report)
        yield
        # pytest keeps every report, and a result holds a whole prompt.
        vars(report).pop(RESULT, None)

    def _settle(
        self,
        report: pytest.TestReport,
        call: pytest.CallInfo[None],
        raised: BaseException | None,
        grading: Grading,
    ) -> None:
        """Make the report say what the grading does. An xfail mark excuses nothing."""
        outcome = grading.outcome
        troubled = not isinstance(raised, _SKIPS) and (raised is not None or not report.passed)
        if outcome is Outcome.ERROR and troubled:
            compat.force_outcome(report, "failed")
            if isinstance(raised, AssertionError) and call.when == "call":
                report.sections.append(("edueval", _GRADED_ASSERTION))
            if grading.error and printable(grading.error) != grading.error:
                report.longrepr = printable(str(report.longrepr))
        elif call.when == "call" and outcome is not None and outcome is not Outcome.ERROR:
            wrong = outcome is not Outcome.RIGHT and not grading.test.task.graded
            if wrong and self._options.fail_wrong:
                compat.force_outcome(report, "failed")
                report.longrepr = report.longrepr or grading.message or outcome.value
            else:
                compat.force_outcome(report, "passed")
                compat.forget_exception(call)
            setattr(report, OUTCOME, outcome.value)
        if self._in_body and report.passed:
            setattr(report, OUTCOME, "")

    def _attach_result(self, node: pytest.Item, report: pytest.TestReport) -> None:
        grading = node.stash[GRADING]
        if grading.outcome in (Outcome.RIGHT, Outcome.SCORED):
            # A plugin may also fail a report as it is logged.
            for failed in (each for each in self._reports if each.failed):
                grading.erred(failed.longreprtext or "another plugin failed this test")
        result = grading.result()
        setattr(report, RESULT, result)
        if result.line and not self._options.no_junit_properties:
            line = result.line
            report.user_properties += [("outcome", line["outcome"]), *line["scores"].items()]
            if "message" in line:
                report.user_properties.append(("message", printable(line["message"])))
        if result.engine.fatal:
            node.session.shouldfail = "stopping, since the model cannot be used"


def attempt_of(node: pytest.Item, engine: Engine) -> Attempt:
    """The value of the `attempt` fixture."""
    __tracebackhide__ = True
    grading = node.stash.get(GRADING, None)
    if grading is None:  # as under --setup-only
        return Attempt()
    _fail_without_data(node)
    try:
        if not grading.answerer.is_open:
            grading.answerer.open(engine)
            # Added last, so it runs first: work stops before the engine fixture's own teardown.
            node.session.addfinalizer(grading.answerer.close)
        return grading.take_attempt()
    except EduevalError as error:
        if error.__cause__:
            raise
        message = str(error)
    pytest.fail(message, pytrace=False)


def _fail_without_data(node: pytest.Item) -> None:
    if problem := node.stash[TEST].problem:
        pytest.fail(str(problem), pytrace=False)


def _failed_by_another_plugin(report: pytest.TestReport) -> bool:
    """As pytest-check does, for a soft assertion. Under an xfail mark, it says skipped."""
    if report.failed:
        return not str(report.longrepr).startswith("[XPASS(strict)]")
    return report.skipped


def _will_need_attempt(node: pytest.Item) -> bool:
    test = node.stash.get(TEST, None)
    if test is None or test.problem or "attempt" not in getattr(node, "fixturenames", ()):
        return False
    marks = list(node.iter_markers())
    if any(mark.name == "xfail" and not mark.kwargs.get("run", True) for mark in marks):
        return False
    try:
        return not (any("skip" in mark.name for mark in marks) and compat.will_be_skipped(node))
    except (Exception, pytest.fail.Exception):  # a bad condition, which its test will report
        return False


def _cause(error: BaseException) -> str:
    return str(error) if isinstance(error, pytest.fail.Exception) else explain(error)
