import gc
import json
import random

import pytest
import torch

import pytest_edueval
from tests.support.models import byte_tokenizer, tiny_model
from tests.support.project import MMLU, NUMBERS, REPLAY, SAMPLE

QUICK = [MMLU, SAMPLE, "--edueval-set=mmlu.shots=0"]


def test_each_call_scores_the_weights_as_they_are_and_disturbs_nothing(project):
    model = tiny_model().train()
    engine = pytest_edueval.hf(model, byte_tokenizer())

    def state():
        switches = model.training, gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()
        return switches, random.getstate(), torch.get_rng_state().tolist()

    before = state()
    first = pytest_edueval.run(*QUICK, "--edueval-gate=mmlu.accuracy >= 1", engine=engine)
    assert state() == before
    assert (first.exit_code, first.gates[0].verdict, bool(first)) == (1, "failed", False)

    model.load_state_dict(tiny_model(seed=1).state_dict())
    second = pytest_edueval.run(*QUICK, engine=engine)
    assert second.passed
    assert second.scores["mmlu"].n == 32
    assert second.scores != first.scores


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--edueval-gate=mmlu.acuracy>=0"], "accuracy"), (["-k", "zzz"], "exited with 5")],
)
def test_a_run_that_scores_nothing_raises(project, arguments, message):
    with pytest.raises(pytest_edueval.UsageError, match=message):
        pytest_edueval.run(*QUICK, REPLAY, *arguments)


def test_an_engine_in_memory_cannot_go_to_workers(project):
    with pytest.raises(pytest_edueval.UsageError, match="-n0"):
        pytest_edueval.run(*QUICK, "-n2", engine=pytest_edueval.Engine())


def test_a_function_is_the_model_and_its_result_is_plain_data(project):
    project.write("test_numbers.py", NUMBERS)
    asked = []

    def application(prompt):
        asked.append(prompt)
        return prompt if int(prompt) < 4 else "no"

    arguments = ("test_numbers.py", "--edueval-gate=numbers.accuracy >= 0.8")
    result = pytest_edueval.run(*arguments, "--edueval-model-arg=revision=1", engine=application)
    assert dict(result) == result.flat()
    assert result.flat()["numbers/accuracy"] == 0.4
    assert "accuracy" in list(result.scores["numbers"])
    saved = json.loads(result.to_json())
    assert (saved["passed"], saved["gates"][0]["verdict"]) == (False, "failed")
    pytest_edueval.run(*arguments, "--edueval-model-arg=revision=1", engine=application)
    assert len(asked) == 10, "a revision lets its answers be cached"
