"""Running an item's test: its attempt, its recorded scores, and its outcome.

This is the part that runs wherever tests do. It hands its findings on as plain data on reports.
"""

import math
import numbers
from collections.abc import Callable, Generator, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import pytest
from _pytest.skipping import evaluate_skip_marks  # the only way to know a skip ahead of its test

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import EduevalError, FatalEngineError, explain
from pytest_edueval.core.hashing import plain
from pytest_edueval.core.items import Attempt
from pytest_edueval.core.metrics import FROM_OUTCOMES, STANDARD
from pytest_edueval.core.records import Outcome
from pytest_edueval.core.solving import Unjudged
from pytest_edueval.plugin.answering import Answerer
from pytest_edueval.plugin.collection import TEST, Test
from pytest_edueval.plugin.shortcuts import hand_over, unexplained_comparisons
from pytest_edueval.results.lines import item_line


@dataclass
class _Progress:
    """What is known so far of the test that is running."""

    attempt: Attempt | None = None
    scores: dict[str, float] = field(default_factory=dict)
    outcome: Outcome | None = None
    error: str | None = None
    keywords: object = None


_PROGRESS = pytest.StashKey[_Progress]()


class Executor:
    def __init__(self, answerer: Answerer | None) -> None:
        """Without an answerer, as under `--setup-only`, fixtures are set up and no model wakes."""
        self._answerer = answerer
        self._fatal = False
        self._engine: Engine | None = None
        """The session fixture's value, for as long as it is set up."""

    def expect(self, nodes: Iterable[pytest.Item]) -> None:
        """Start solving the items of tests that are about to run."""
        if self._answerer:
            self._answerer.expect(n.stash[TEST].case for n in nodes if _will_need_attempt(n))

    def attempt(self, node: pytest.Item, engine: Engine) -> Attempt:
        __tracebackhide__ = True
        if not (answerer := self._answerer):
            return Attempt()
        if (progress := node.stash.get(_PROGRESS, None)) and progress.attempt:
            return progress.attempt
        _fail_without_data(_test_of(node))
        try:
            if self._engine is None:
                self._fatal = True  # unless it opens
                answerer.open(engine)
                self._engine, self._fatal = engine, False
                # Added last, so it runs first: work stops before the fixture's own teardown.
                node.session.addfinalizer(lambda: self._close(answerer))
            attempt = answerer.take(_test_of(node).case)
        except EduevalError as error:
            self._fatal |= isinstance(error, FatalEngineError)
            if isinstance(error, Unjudged):
                node.stash[_PROGRESS].attempt = error.attempt
            if error.__cause__:
                raise
            message = str(error)
        else:
            node.stash[_PROGRESS].attempt = attempt
            return attempt
        pytest.fail(message, pytrace=False)

    def score_recorder(self, node: pytest.Item) -> Callable[..., None]:
        metrics = STANDARD | {metric.name: metric for metric in _test_of(node).task.metrics}

        def record(**scores: float) -> None:
            __tracebackhide__ = True
            for name, score in scores.items():
                value = plain(score)
                if name in FROM_OUTCOMES or name in _RESERVED:
                    raise ValueError(f"{name} follows from outcomes, and cannot be recorded")
                if not isinstance(value, numbers.Real) or not math.isfinite(value):
                    raise ValueError(f"{name} must be a finite number, not {score!r}")
                if name in metrics and not metrics[name].admits(float(value)):
                    raise ValueError(f"{name} runs {metrics[name].range_text}, and is {score!r}")
                node.stash[_PROGRESS].scores[name] = float(value)

        return record

    # Innermost, so that the wait for an attempt is captured and timed like any fixture's.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        if not (test := item.stash.get(TEST, None)):
            return (yield)
        item.stash[_PROGRESS] = _Progress()
        engine = self._engine
        arguments = engine and hand_over(item, test.case.item, engine)
        yield
        _fail_without_data(test)
        if engine and arguments:
            arguments["attempt"] = self.attempt(item, engine)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        test = item.stash.get(TEST, None)
        with unexplained_comparisons() if test and not test.task.graded else nullcontext():
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        test = item.stash.get(TEST, None)
        if test is None or self._answerer is None:
            return (yield)
        progress = item.stash.setdefault(_PROGRESS, _Progress())
        raised = call.excinfo.value if call.excinfo else None
        if call.when == "call" and isinstance(raised, _NOT_RIGHT) and not test.task.graded:
            # Cleared before pytest sees it, a wrong answer costs no traceback and stops nothing.
            call.excinfo = raised = None
            progress.outcome = progress.outcome or _unanswered(progress.attempt) or Outcome.WRONG
        report = yield
        # pytest keeps an item's three reports to the end, and these are the largest part of each.
        if progress.keywords == report.keywords:
            vars(report)["keywords"] = progress.keywords
        progress.keywords = report.keywords
        if raised is not None and not isinstance(raised, _SKIPS):
            progress.outcome, progress.error = Outcome.ERROR, progress.error or _cause(raised)
            _force(report, "failed")
            if isinstance(raised, AssertionError) and call.when == "call":
                report.sections.append(("edueval", _GRADED_ASSERTION))
        elif raised is None and call.when == "call":
            progress.outcome = progress.outcome or _passed(test, progress)
            _force(report, "passed")
            report.edueval_outcome = progress.outcome.value  # type: ignore[attr-defined]
        elif raised is not None and progress.outcome is not Outcome.ERROR:
            progress.outcome = None
        if call.when == "teardown":
            self._finish(item, test, report, self._answerer)
        return report

    def _close(self, answerer: Answerer) -> None:
        self._engine = None
        answerer.close()

    def _finish(
        self, node: pytest.Item, test: Test, report: pytest.TestReport, answerer: Answerer
    ) -> None:
        progress, case = node.stash[_PROGRESS], test.case
        del node.stash[_PROGRESS]
        answerer.forget(case.key)
        findings: dict[str, Any] = {"key": tuple(case.key), **answerer.news()}
        if progress.outcome:
            scores = {} if progress.error else progress.scores
            findings["line"] = item_line(
                case.key, progress.outcome, case.item, progress.attempt, scores, progress.error
            )
            report.user_properties += [("outcome", progress.outcome.value), *scores.items()]
        if self._fatal:
            findings["fatal"] = node.session.shouldfail = "stopping, since the model cannot be used"
        report.edueval = findings  # type: ignore[attr-defined]


_NOT_RIGHT = (AssertionError, pytest.xfail.Exception)
_SKIPS = (pytest.skip.Exception, pytest.xfail.Exception)
_RESERVED = ("n", "total", "errors", "skipped", "unfinished")
_GRADED_ASSERTION = (
    "These items are graded, not right or wrong, so a failed assertion is an error. For them to be "
    "right or wrong, the test itself needs an assert statement, and the task the accuracy metric."
)


def _test_of(node: pytest.Item) -> Test:
    if TEST not in node.stash:
        pytest.fail("this fixture needs @pytest.mark.evaluate(BENCHMARK) on the test.", False)
    return node.stash[TEST]


def _fail_without_data(test: Test) -> None:
    if test.problem:
        pytest.fail(str(test.problem), pytrace=False)


def _will_need_attempt(node: pytest.Item) -> bool:
    test = node.stash.get(TEST, None)
    if test is None or test.problem or "attempt" not in getattr(node, "fixturenames", ()):
        return False
    marks = list(node.iter_markers())
    if any(mark.name == "xfail" and not mark.kwargs.get("run", True) for mark in marks):
        return False
    try:
        return not (any("skip" in mark.name for mark in marks) and evaluate_skip_marks(node))
    except (Exception, pytest.fail.Exception):  # a bad condition, which its test will report
        return False


def _unanswered(attempt: Attempt | None) -> Outcome | None:
    if attempt is None:
        return None
    if attempt.answer is None or (isinstance(attempt.answer, str) and not attempt.answer.strip()):
        return Outcome.CUT_OFF if attempt.cut_off else Outcome.NO_ANSWER
    return None


def _passed(test: Test, progress: _Progress) -> Outcome:
    if test.task.graded:
        return _unanswered(progress.attempt) or Outcome.SCORED
    return Outcome.RIGHT


def _cause(error: BaseException) -> str:
    return str(error) if isinstance(error, pytest.fail.Exception) else explain(error)


def _force(report: pytest.TestReport, outcome: Any) -> None:
    """An xfail mark neither excuses an error nor makes a right answer a surprise."""
    report.outcome = outcome
    vars(report).pop("wasxfail", None)
    if outcome == "passed":
        report.longrepr = None
