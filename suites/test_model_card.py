"""The benchmarks of a model card, as lm-evaluation-harness defines them. It needs that extra.

HumanEval needs --edueval-sandbox=bubblewrap, and GPQA a Hugging Face token with access to it.
"""

import pytest

from pytest_edueval.benchmarks import harness

mmlu_pro = harness("mmlu_pro")
gpqa = harness("gpqa_diamond_cot_zeroshot")
ifeval = harness("ifeval")
math500 = harness("minerva_math500")
aime = harness("aime25")
gsm8k = harness("gsm8k")
humaneval = harness("humaneval")
arc = harness("arc_challenge", shots=25)
hellaswag = harness("hellaswag", shots=10)


def score(benchmark, item, attempt, record):
    """Record all of the task's metrics, and return them."""
    scores = benchmark.scores(item, attempt)
    record(**scores)
    return scores


@pytest.mark.evaluate(mmlu_pro, when_named=True)
def test_mmlu_pro(item, attempt, record):
    assert score(mmlu_pro, item, attempt, record)["exact_match"]


@pytest.mark.evaluate(gpqa, when_named=True)
def test_gpqa(item, attempt, record):
    assert score(gpqa, item, attempt, record)["exact_match_flexible_extract"]


@pytest.mark.evaluate(ifeval, when_named=True)
def test_ifeval(item, attempt, record):
    assert score(ifeval, item, attempt, record)["prompt_level_strict_acc"]


@pytest.mark.evaluate(math500, when_named=True)
def test_math500(item, attempt, record):
    assert score(math500, item, attempt, record)["math_verify"]


@pytest.mark.evaluate(aime, when_named=True)
def test_aime(item, attempt, record):
    assert score(aime, item, attempt, record)["exact_match"]


@pytest.mark.evaluate(gsm8k, when_named=True)
def test_gsm8k(item, attempt, record):
    assert score(gsm8k, item, attempt, record)["exact_match_strict_match"]


@pytest.mark.evaluate(humaneval, when_named=True)
def test_humaneval(item, attempt, record):
    assert score(humaneval, item, attempt, record)["pass_at_1"]


@pytest.mark.evaluate(arc, when_named=True)
def test_arc(item, attempt, record):
    assert score(arc, item, attempt, record)["acc_norm"]


@pytest.mark.evaluate(hellaswag, when_named=True)
def test_hellaswag(item, attempt, record):
    assert score(hellaswag, item, attempt, record)["acc_norm"]
