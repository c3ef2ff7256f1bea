"""MMLU, five-shot: 14,042 questions on 57 subjects."""

import pytest

from pytest_edueval.benchmarks import mmlu


@pytest.mark.evaluate(mmlu(shots=5))
def test_mmlu(item, attempt):
    assert attempt.answer == item.target
