import pytest

from pytest_edueval.scoring.letters import extract_letter


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("ANSWER: **C**", "C"),
        ("ANSWER: $C$", "C"),
        ("答案：Ｃ", "C"),
        ("Answer: Definitely not that one.\nAnswer: B", "B"),
        ("I must end with ANSWER: [LETTER]. Maybe A.</think>ANSWER: D", "D"),
        ("**Answer:** (B)", "B"),
        ("**Final Answer**\n\n\\boxed{\\text{D}}", "D"),
        ('{"reasoning": "A is out.", "answer": "C"}', "C"),
        ("answer: b", "B"),
        ("The answer is, therefore, option C.", "C"),
        ("The correct answer is:\n\nA. Paris", "A"),
        ("The answer is A because B is too small.", "A"),
        ("Answer: A\nWait, that is off. The answer is C.", "C"),
        ("The answer is not A. The answer is D.", "D"),
        ("The answer is B. A quick check confirms it.", "B"),
        ("The answer is B, A being too small.", "B"),
        ("Answer: C\n\nWhy the answer A is wrong: it ignores drag.", "C"),
        ("Answer: B\n\nAnswer A ignores drag, and answer C ignores mass.", "B"),
        ("A is out. <answer>C</answer>\nB. Too small", "C"),
        ("The answer is A given that B is small.", "A"),
        ("Answer: B\n\nA common wrong answer is A.", "B"),
        ("Answer: A\n\nWait, no. Actually it is B.", "B"),
        ("Answer: E\nNo, there is no E.\nAnswer: D", "D"),
        ("<thinking>The answer is A?</thinking>\nB", "B"),
        ("【解析】A不对。【答案】B", "B"),
        ("A项错误，B项正确，故选B。", "B"),
        ("正确答案是D选项", "D"),
    ],
)
def test_the_last_stated_answer_wins(reply, letter):
    assert extract_letter(reply) == letter


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("B", "B"),
        (" c. ", "C"),
        ("(D) 42", "D"),
        ("A. Paris, since B is a town.", "A"),
        ("B (with correction)", "B"),
        ("B (A is too small)", "B"),
        ("I would go with C.", "C"),
        ("A is wrong, and B is correct.", "B"),
        ("A plant needs light, so D.", "D"),
        ("我选A", "A"),
        ("最符合题意的是B。A、C都有问题。", "B"),
        ("I choose A for this.", "A"),
        ("A. Released\nB. Taken in\nC. Inert\nD. Inert\n\n**B. Taken in**", "B"),
        ("B. Saturn, since Mars is wrong.", "B"),
    ],
)
def test_a_letter_can_be_given_without_a_statement(reply, letter):
    assert extract_letter(reply) == letter


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I cannot tell.",
        "A plant needs light.",
        "The answer is a matter of taste.",
        "Answer: E",
        "Answer: A or B",
        "Answer: (A) and (C)",
        "Answer: B, C",
        "B (or D, both are correct)",
        "答案：A、B",
        "答案：AB",
        "It is not B.",
        "Both B and C have merit.",
        "A. one\nB. two\nC. three\nD. four",
        "<think>Answer: B, I suppose",
        "A. one\n\nB. two\n\nC. three\n\nD. four",
        "A. Oxygen is wrong because it is released.\nB. Nitrogen is inert.",
        "Answer: None. B is close.",
        "B is tempting.\nAnswer: E",
    ],
)
def test_hedges_denials_and_words_are_no_answer(reply):
    assert extract_letter(reply) is None


@pytest.mark.parametrize(
    ("reply", "letter"),
    [("The answer is F, as I drew a graph.", "F"), ("Answer: I", "I"), ("I think H.", "H")],
)
def test_with_ten_options_the_word_i_is_not_one(reply, letter):
    assert extract_letter(reply, "ABCDEFGHIJ") == letter


@pytest.mark.parametrize(
    ("reply", "letter"),
    [("Let us look at B first, which", None), ("Answer: B. The reason is", "B"), ("C. Since", "C")],
)
def test_a_reply_that_was_cut_off_must_have_committed_itself(reply, letter):
    assert extract_letter(reply, cut_off=True) == letter


def test_a_letter_that_only_others_are_said_to_give_is_no_answer():
    assert extract_letter("Many think the answer is B, but it is really Mercury.") is None
