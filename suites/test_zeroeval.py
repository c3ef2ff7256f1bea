"""ZeroEval: five zero-shot tasks that are answered in JSON, and replies for AlpacaEval."""

import pytest

from pytest_edueval import cell_matches
from pytest_edueval.benchmarks import alpaca_eval, crux, gsm, math_l5, mmlu_redux, zebra_grid


def measure_reasoning(attempt, record):
    """Its length in characters, over the replies that have an answer."""
    if attempt.answer is not None:
        record(reasoning_length=attempt.details["reasoning_length"])


@pytest.mark.evaluate(gsm())
def test_gsm(item, attempt, record):
    measure_reasoning(attempt, record)
    assert attempt.answer == item.target


@pytest.mark.evaluate(mmlu_redux())
def test_mmlu_redux(item, attempt, record):
    measure_reasoning(attempt, record)
    assert attempt.answer == item.target


@pytest.mark.evaluate(zebra_grid())
def test_zebra_grid(item, attempt, record):
    measure_reasoning(attempt, record)
    cells = cell_matches(attempt.answer, item.target)
    record(cell_accuracy=sum(cells) / len(cells), cells=len(cells))
    assert attempt.answer == item.target


@pytest.mark.evaluate(crux())
def test_crux(item, attempt, record):
    measure_reasoning(attempt, record)
    assert attempt.answer == item.target


@pytest.mark.evaluate(math_l5())
def test_math_l5(item, attempt, record):
    measure_reasoning(attempt, record)
    assert attempt.answer == item.target


@pytest.mark.evaluate(alpaca_eval())
def test_alpaca_eval(item, attempt, record):
    """AlpacaEval's judge grades these: `edueval export RUN --format alpaca-eval`."""
    record(reply_length=len(attempt.output))
