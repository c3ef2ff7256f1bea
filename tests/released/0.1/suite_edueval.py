"""EduEval, zero-shot: 24 tasks from Chinese schools. The three creative ones need a judge."""

import pytest

from pytest_edueval import bleu, rouge_l
from pytest_edueval.benchmarks import edueval


@pytest.mark.evaluate(edueval(shots=0))
def test_edueval(item, attempt, record):
    answer, target = attempt.answer, item.target
    match item.meta["kind"]:
        case "open":
            record(rouge_l=rouge_l(answer, target), bleu=bleu(answer, target))
        case "essay":
            # A reply without a mark is as far off as a mark could be.
            record(rmse=max(target, 100 - target) if answer is None else abs(answer - target))
        case "creative":
            record(judge=attempt.details["judge"])
        case _:
            assert answer == target
