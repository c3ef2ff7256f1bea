import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edueval.scoring.letter_sets import extract_letters, letter_of, position_of


def test_letters_go_on_past_z():
    assert [letter_of(n) for n in (0, 25, 26, 27, 52, 701)] == ["A", "Z", "AA", "AB", "BA", "ZZ"]
    assert all(position_of(letter_of(n)) == n for n in range(800))


@pytest.mark.parametrize(
    ("reply", "letters"),
    [
        ("A, C", "AC"),
        ("A,C", "AC"),
        ("A and C", "AC"),
        ("C, A, and B.", "ABC"),
        ("A C", "AC"),
        ("A, A, C", "AC"),
        ("ACD", "ACD"),
        ("a, c", "AC"),
        ("**A**, **C**", "AC"),
        ("(A) & (C)", "AC"),
        ("I", "I"),
        ("I, B", "BI"),
        ("I think B", "B"),
        ("I think it is B and D, not A.", "BD"),
        ("I choose options B and D because both fit.", "BD"),
        ("A is wrong. B is right.", "B"),
        ("A student would practise B here.", "B"),
        ("B because it is about area", "B"),
        ("B. Geometry: shapes and their measures", "B"),
        ("A. Geometry\nC. Functions", "AC"),
        ("The topics are:\n- A. Geometry\n- C. Functions", "AC"),
        ("B\n\nA. This one is about time.\nB. This one is about area.", "B"),
        ("B, D\nA. This one does not fit.", "BD"),
        ("A fits at first sight, and so does C.\nB", "B"),
        ("A. No, it is about time.\nB. Yes.\nC. No.\n\nB", "B"),
        ("Option A is about time.\nAnswer: B, C", "BC"),
        ("**Answer:** B, C\n\nI hope that helps.", "BC"),
        ("Answer:\n- B\n- C", "BC"),
        ("Answer: B (Geometry), D (Functions)", "BD"),
        ("Answer: B. Geometry, D. Functions", "BD"),
        ("Answer: A\nOn reflection, the answer is C.", "C"),
        ("Answer: B, I think", "B"),
        ("Answer: B. None of the others fit.", "B"),
        ('{"explanation": "The answer is not A.", "answer": "B, C"}', "BC"),
        ('{"answer": "B", "explanation": "A tempting answer is C."}', "B"),
        ('```json\n{\n  "answer": [\n    "A",\n    "C"\n  ]\n}\n```', "AC"),
        ("\\boxed{B, D}", "BD"),
        ("<think>Answer: A</think>Ｂ，Ｄ", "BD"),
        ("B, Z", "BZ"),
        ("none", ""),
        ("None of these options apply.", ""),
        ("A is about time.\nAnswer: None.", ""),
        ("I think none of them fit.", ""),
        ('{"answer": "none"}', ""),
        ('{"answer": []}', ""),
    ],
)
def test_reads_what_a_person_would(reply, letters):
    assert extract_letters(reply, 11) == tuple(letters)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "OK",
        "I cannot tell.",
        "A problem about area.",
        "A or B",
        "Answer: A or B",
        "It meets 4.NF.B.3 and F-IF.C.7.",
        "It is not B.",
        "Nonetheless, who knows?",
        "A. Time\nB. Area\nC. Mass\nD. Money",
        '{"answer": null}',
    ],
)
def test_finds_no_answer_where_there_is_none(reply):
    assert extract_letters(reply, 4) is None


def test_two_letters_are_one_option_when_there_are_that_many():
    assert extract_letters("AB, B, Z", 34) == ("B", "Z", "AB")
    assert extract_letters("AB", 5) == ("A", "B")


def test_a_reply_that_was_cut_off_counts_only_if_it_had_answered():
    assert extract_letters("B, D\nThese fit since", 5, cut_off=True) == ("B", "D")
    assert extract_letters("Let me look at option B first", 5, cut_off=True) is None


@given(
    st.sets(st.integers(0, 33), max_size=34),
    st.sampled_from([", ", ",", " and ", "; "]),
    st.sampled_from(["%s", "It has area.\nAnswer: %s", '{"why": "x", "answer": "%s"}', "**%s**."]),
)
def test_any_set_is_read_back_from_each_format(picks, joint, form):
    letters = tuple(map(letter_of, sorted(picks)))
    assert extract_letters(form % (joint.join(letters) or "none"), 34) == letters


@given(st.text(alphabet='AIBZa ,.\n"*:-n', max_size=40), st.integers(1, 40))
def test_any_text_can_be_read(reply, options):
    letters = extract_letters(reply, options)
    assert letters is None or list(letters) == sorted(set(letters), key=position_of)


def test_a_heading_announces_the_answer():
    assert extract_letters("Well.\n\n### Answer\nA, C\n\nB is off topic.", 5) == ("A", "C")
