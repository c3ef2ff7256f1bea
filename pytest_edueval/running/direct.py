"""A whole run in this process, without pytest, for a command that needs no selection of tests."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from pytest_edueval.core.benchmark import Benchmark
from pytest_edueval.core.errors import UsageError, explain
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.results.run import Status
from pytest_edueval.running.answering import Answerer
from pytest_edueval.running.assertions import Assertions
from pytest_edueval.running.grading import Grading
from pytest_edueval.running.item_results import ItemResult
from pytest_edueval.running.ledger import Ledger
from pytest_edueval.running.models import NO_MODEL, Models
from pytest_edueval.running.options import Options
from pytest_edueval.running.preparation import Collected, prepare
from pytest_edueval.running.suites import ItemTest, Suite
from pytest_edueval.running.verdict import Verdict

Check = Callable[[Item, Attempt], None]
"""What a test's body does: it raises `AssertionError` for an answer that is wrong."""


def run_directly(
    options: Options,
    benchmark: Benchmark,
    check: Check | None = None,
    on_result: Callable[[Ledger, ItemResult], None] | None = None,
) -> tuple[Ledger, Verdict]:
    """Run one benchmark, save the run, judge its gates, and free the model.

    Without `check`, items have only the scores that their attempts bring.
    """
    with ExitStack() as cleanup:
        models = Models(options)
        cleanup.callback(models.close)
        suite = Suite(benchmark.name, benchmark, Assertions(only_grades=check is None), options)
        tests = {test.case.key: test for test in suite.tests()}
        for test in tests.values():
            if test.problem:
                raise test.problem
        prepared = prepare(options, Collected(suites=[suite], tests=[*tests.values()]), models)
        if models.engine is None:
            raise UsageError(NO_MODEL)
        ledger = Ledger(options, prepared)
        answerer = Answerer(options, models, prepared)
        cleanup.callback(answerer.close)
        answerer.open(models.engine)
        ledger.open()
        status: Status = "interrupted"
        try:
            while not ledger.stop_reason and (keys := ledger.next_round()):
                _run_round([tests[key] for key in keys], answerer, ledger, check, on_result)
            status = "finished"
        finally:
            verdict = ledger.finish(status)
    return ledger, verdict


def _run_round(
    tests: Sequence[ItemTest],
    answerer: Answerer,
    ledger: Ledger,
    check: Check | None,
    on_result: Callable[[Ledger, ItemResult], None] | None,
) -> None:
    answerer.expect(test.case for test in tests)
    for test in tests:
        result = _grade(Grading(test, answerer), check)
        ledger.add(result)
        if on_result:
            on_result(ledger, result)
        if ledger.stop_reason:
            return


def _grade(grading: Grading, check: Check | None) -> ItemResult:
    try:
        attempt = grading.take_attempt()
        try:
            if check:
                check(grading.test.case.item, attempt)
        except AssertionError as failure:
            grading.assertion_failed(str(failure))
        grading.ran()
    except Exception as error:  # solve and check may raise anything, which is that item's error
        grading.erred(explain(error))
    return grading.result()
