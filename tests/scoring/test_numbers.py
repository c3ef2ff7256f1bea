import json
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edueval.scoring.numbers import extract_number, parse_number


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("$1,450.00", 1450),
        ("-$12,500", -12500),
        ("$-3", -3),
        ("−128", -128),
        ("１２", 12),
        (".5", 0.5),
        ("25%", 25),
        ("1.5e3", 1500),
        (r"3 \times 10^{4}", 30000),
        ("2^10", 1024),
        ("3/4", 0.75),
        ("3½", 3.5),
        (r"-\dfrac{3}{4}", -0.75),
        (r"2\frac{1}{2}", 2.5),
        (r"$10{,}000$", 10000),
        (r"90^\circ", 90),
        ("12345678901234567890123", 12345678901234567890123),
    ],
)
def test_a_number_has_one_form_however_it_is_written(text, number):
    assert repr(parse_number(text)) == repr(number)


@pytest.mark.parametrize(
    "text", ["", "12 pens", "1,2", "1/0", "2²", "3-5", "1.2.3", "nan", "9" * 5000, "9^999"]
)
def test_other_text_is_not_a_number(text):
    assert parse_number(text) is None


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("The bike costs $1,450.00.", 1450),
        ("She keeps 36 pens, in all, for class.", 36),
        ("So 12 remain. Hmm...", 12),
        ("The loss is -$12,500.", -12500),
        ("She has $600 after 2 years.", 600),
        ("So 9 * 2 = 18 dollars a day.", 18),
        ("He ran 12 miles on the 3rd day.", 12),
        ("It is **18** dollars, for 9 eggs.", 18),
        ("The answer is 60. I checked it 3 times.", 60),
        ("The answer is 63. No: the answer is 60.", 60),
        ("The answer is 7, since 3 + 4 = 7 and 2 * 4 = 8.", 7),
        ("Answer:\n\n42\n\nThat took 3 steps.", 42),
        ("1. Add them.\n2. Halve it.\n#### 72", 72),
        ("So it is $\\boxed{\\frac{3}{4}}$, from step 2.", 0.75),
        ("<think>The answer is 14.</think>15", 15),
        ("The town has 1.5 million people.", 1500000),
        ("Answer: twelve", 12),
        ("答案是３６个。", 36),
        ("所以一共有36个苹果。", 36),
        ("It is 5 H2O.", 5),
        ("### Answer\n1450\n\nThat is 29 rows.", 1450),
        ("<answer>1450</answer> for 29 rows", 1450),
        ("1450\n\nExplanation: 29 rows of 50.", 1450),
        ("It has 1450 chairs.\nCheck: 1450 / 50 = 29.", 1450),
        ("Answer: 1450\nA common wrong answer is 79.", 1450),
        ("It is 8, not 9.", 8),
        ("Answer: negative 5", -5),
        ("Answer: forty-two", 42),
        ("It boils at 100°C (212°F).", 100),
    ],
)
def test_the_answer_is_what_a_reader_would_take(reply, number):
    assert extract_number(reply) == number


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I do not know.",
        "No one knows.",
        "It is not 8.",
        "Answer: 12 or 13",
        r"It is \boxed{6\sqrt{2}}.",
    ],
)
def test_a_reply_may_give_no_number(reply):
    assert extract_number(reply) is None


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("<think>Perhaps 14, let me recheck", None),
        ("First, 7 + 7 = 14, and then", None),
        ("The answer is 12", None),
        ("The answer is 125. To check, we", None),
        ("Answer: 12", None),
        ("Answer: 125\nTo check, we", 125),
    ],
)
def test_a_reply_that_was_cut_off_needs_a_whole_statement(reply, number):
    assert extract_number(reply, cut_off=True) == number


@pytest.mark.parametrize(
    ("answer", "number"),
    [
        ("8 + 14 + 56 = 78", 78),
        ("x = -3", -3),
        ("After 2 years, $600", 600),
        ("4 hours (240 minutes)", 4),
        ("50% or 0.5", 50),
        ("2:00 pm", 2),
        ("5km", 5),
        ("He has 3. She has 4. Therefore they have 7.", 7),
    ],
)
def test_a_short_answer_may_hold_other_numbers(answer, number):
    assert extract_number(json.dumps({"answer": answer})) == number


@pytest.mark.parametrize(
    "answer",
    [
        *("6√2", "4√2 + 8", "50π/2", "1.5x + 0.5", "3 + 4i", "52 - 51", r"\frac{\pi}{2}"),
        *("12 or 13", "12 days or 13 days", "x = 3 or x = 5", "-4, 1", "[-4, -5]", "0,1,2"),
        *("3-5", "3 to 5", "2:30", "greater than 0", "18 hours and 48 minutes"),
    ],
)
def test_expressions_lists_and_hedges_are_not_their_first_number(answer):
    assert extract_number(json.dumps({"answer": answer})) is None


@pytest.mark.parametrize(
    ("question", "reply", "number"),
    [
        ("What do 3 bikes cost?", "It costs $600 to buy 3 bikes.", 600),
        ("How many hours does it take?", "It takes 4 hours or 240 minutes.", 4),
        ("How many million live there?", "1.5 million", 1.5),
    ],
)
def test_the_question_tells_which_number_answers_it(question, reply, number):
    assert extract_number(reply, question=question) == number


@given(st.integers(-(10**12), 10**12), st.sampled_from(["{}", "That makes {}.", "Answer: **{}**"]))
def test_any_amount_of_money_reads_back(cents, form):
    amount = f"{'-' * (cents < 0)}${abs(cents) // 100:,}.{abs(cents) % 100:02}"
    assert extract_number(form.format(amount)) == float(Fraction(cents, 100))
