"""Scripted models with real chat templates, from a checkpoint's files to an item's outcome."""

import json

import pytest

from pytest_edueval import hf
from pytest_edueval.conformance import EngineConformance
from pytest_edueval.core import background
from tests.support.families import (
    ADDITION,
    ANSWER,
    FAMILIES,
    THOUGHT,
    adding_model,
    save_quiz_and_model,
)
from tests.support.servers import model_options


@pytest.mark.parametrize(
    ("name", "parses"), [*((name, False) for name in FAMILIES), ("gpt-oss", True)]
)
def test_a_model_that_weighs_a_and_answers_b_is_scored_b(project, name, parses):
    family = FAMILIES[name]
    quiz, folder = save_quiz_and_model(project.path, family, parses=parses)
    options = model_options(f"hf:{folder}", chat_template_args=json.dumps(family.arguments))
    [item] = project.run(quiz, *options).lines
    assert (item["reasoning"], item["output"], item["outcome"]) == (THOUGHT, ANSWER, "right")


def test_a_model_whose_tokenizer_parses_calls_conforms():
    checks = EngineConformance()
    checks.tool_prompt = ADDITION
    engine = hf(*adding_model())
    checks.test_a_tool_is_called_and_its_result_is_accepted(engine)
    background.wait_for(engine.close())
