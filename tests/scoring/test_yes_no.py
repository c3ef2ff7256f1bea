import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edueval.scoring.yes_no import extract_yes_no


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("yes", "yes"),
        ("NO.", "no"),
        ("Yes it does", "yes"),
        ("Yes!", "yes"),
        ("**Yes**", "yes"),
        ("_No_, it is about area.", "no"),
        ("No it does not", "no"),
        ("No\r\nThe problem is about time.", "no"),
        ("No - the grade is wrong", "no"),
        ("Ｙｅｓ", "yes"),
        ("Yes, although there is no.", "yes"),
        ("No doubt about it: yes.", "yes"),
        ("There is no table, but the answer is yes.", "yes"),
        ("Yes, it has fractions, but not mixed numbers.\nFinal answer: **No**", "no"),
        ("I must say yes or no. I would say no.", "no"),
        ('```json\n{"reason": "Yes, partly", "answer": "no"}\n```', "no"),
        ("So \\boxed{\\text{yes}}", "yes"),
        ("<think>No. Or is it?</think>Yes", "yes"),
    ],
)
def test_reads_what_a_person_would(reply, answer):
    assert extract_yes_no(reply) == answer


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I do not think so",
        "Yes and no.",
        "Yes/No",
        "There is no way to tell.",
        "No information is given about the grade.",
        "Yesterday she drew two eyes.",
        "I cannot say yes.",
        "<think>Yes, surely",
    ],
)
def test_finds_no_answer_where_there_is_none(reply):
    assert extract_yes_no(reply) is None


def test_a_reply_that_was_cut_off_counts_only_if_it_had_answered():
    assert extract_yes_no("Yes, because the", cut_off=True) == "yes"
    assert extract_yes_no("Is it grade 4? Yes. Is it about", cut_off=True) is None


@given(st.text())
def test_any_text_can_be_read(reply):
    assert extract_yes_no(reply) in ("yes", "no", None)


def test_a_refusal_that_opens_with_no_is_no_answer():
    assert extract_yes_no("No, I can't help with that request.") is None
