"""Scripted models with real chat templates, from a checkpoint's files to an item's outcome."""

import json

import pytest

from pytest_edueval import Message, hf
from pytest_edueval.conformance import EngineConformance
from pytest_edueval.core import background
from tests.support.families import ANSWER, FAMILIES, THOUGHT, save_quiz_and_model, scripted_model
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
    tokenizer = FAMILIES["glm"].tokenizer(parses=True)
    checks = EngineConformance()
    checks.tool_prompt = "Add 2 and 3."
    script = (
        "Hm.</think><tool_call>add<arg_key>a</arg_key><arg_value>2</arg_value>"
        "<arg_key>b</arg_key><arg_value>3</arg_value></tool_call><|user|>"
    )
    chat = [Message("user", checks.tool_prompt).to_wire()]
    prompt = tokenizer.apply_chat_template(chat, tools=[checks.tool], add_generation_prompt=True)
    engine = hf(scripted_model(tokenizer, len(prompt["input_ids"]), script), tokenizer)
    checks.test_a_tool_is_called_and_its_result_is_accepted(engine)
    background.wait_for(engine.close())
