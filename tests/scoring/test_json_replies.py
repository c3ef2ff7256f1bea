import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edueval.scoring.json_replies import last_field
from pytest_edueval.scoring.statements import without_new_question


def answer(reply, **options):
    field = last_field(without_new_question(reply), "answer", **options)
    return field and field.text(latex=True)


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ('{"reasoning": "a set {1, 2", "answer": "3"}', "3"),
        ('{"reasoning": "he said "no" twice", "answer": 3}', "3"),
        ('{"answer": "3", "reasoning": "it is odd"}', "3"),
        ('{"answer": 1,450, "reasoning": "x"}', "1,450"),
        ('{"answer": "\\frac{1}{2} \\times \\sqrt{2}"}', r"\frac{1}{2} \times \sqrt{2}"),
        ('{"answer": \\frac{1}{2}\n}', r"\frac{1}{2}"),
        ('{"answer": "\\"LL\\""}', '"LL"'),
        ('{"answer": "["a", "b"]"\n}', '["a", "b"]'),
        ('{"answer": "{"a": "b"}"\n}', '{"a": "b"}'),
        ('{"answer": [\n 1,\n "]"\n]\n}', '[\n 1,\n "]"\n]'),
        ('{"answer": 7 // roughly\n}', "7"),
        ("{'Answer': 7}", "7"),
        ('{reasoning: "x", answer: "7"}', "7"),
        ('{"final_answer": "7"}', "7"),
        ('{"answer": "7"', "7"),
    ],
)
def test_a_field_is_found_in_broken_json(reply, text):
    assert answer(reply) == text


@given(st.text(), st.text(min_size=1).filter(lambda t: t.strip("_.… ")), st.sampled_from([None, 2]))
def test_valid_json_reads_as_json_does(reasoning, value, indent):
    reply = json.dumps({"reasoning": reasoning, "answer": value}, indent=indent)
    assert last_field(reply, "answer").text() == value


def test_a_later_object_corrects_an_earlier_one():
    assert answer('{"answer": "63"}\nThat was a slip.\n{"answer": "60"}') == "60"


@pytest.mark.parametrize(
    "run_on",
    ["## Question:\nAnd 2 + 2?", "**Problem 2**\n", "<|user|>", '{"reasoning": "___"}'],
)
def test_the_answer_to_an_invented_question_is_ignored(run_on):
    assert answer(f'{{"answer": "63"}}\n\n{run_on}\n{{"answer": "4"}}') == "63"
    assert answer(f'It is \\boxed{{63}}.\n\n{run_on}\n{{"answer": "4"}}') is None


def test_an_echo_of_the_prompt_is_no_answer():
    echo = '## Question:\nReply with, e.g.,`"answer": "42"`.\n{"answer": "___"}\n'
    assert answer(echo) is None
    assert answer(echo + '{"answer": "7"}') == "7"


@pytest.mark.parametrize("reply", ['{"answer": "12', '{"answer": 12', '{"answer": '])
def test_a_value_that_the_token_limit_interrupted_is_none(reply):
    assert answer(reply, cut_off=True) is None
