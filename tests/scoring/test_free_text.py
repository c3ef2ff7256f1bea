from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_edueval import bleu, f1, rouge_l
from pytest_edueval.scoring.phrases import contains, extract_text, same_text


def test_rouge_l_counts_chinese_by_character():
    assert rouge_l("学生喜欢数学", "学生喜欢数学") == 1
    assert rouge_l("学生喜欢语文", "学生喜欢数学") == pytest.approx(2 / 3)


def test_rouge_l_of_english_is_rouge_scores_own():
    from rouge_score.rouge_scorer import RougeScorer

    answer, reference = "The cat, it's said, sat on 2 mats.", "A cat sat on the mat; 2 dogs didn't."
    expected = RougeScorer(["rougeL"]).score(reference, answer)["rougeL"].fmeasure
    assert rouge_l(answer, reference) == expected


@settings(deadline=None)
@given(st.text("甲乙丙丁", max_size=60), st.text("甲乙丙戊", min_size=1, max_size=60))
def test_rouge_l_is_rouge_scores_own_to_the_last_bit(answer, reference):
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(["rougeL"], tokenizer=SimpleNamespace(tokenize=list))
    assert rouge_l(answer, reference) == scorer.score(reference, answer)["rougeL"].fmeasure


@pytest.mark.parametrize("metric", [rouge_l, bleu, f1])
@pytest.mark.parametrize("text", ["春天来了，花都开了。", "Où est le café ?", "किताब अच्छी है"])
def test_overlap_runs_from_nothing_to_all(metric, text):
    assert (metric(text, text), metric("zzz", text), metric(None, text)) == (1, 0, 0)


def test_f1_ignores_order_and_articles():
    assert f1("fox, the brown", "a quick brown fox") == pytest.approx(0.8)


def test_bleu_counts_chinese_by_character():
    # Precisions of 5/6, 4/5, 3/4 and 2/3.
    assert bleu("学生喜欢数字", "学生喜欢数学") == pytest.approx((1 / 3) ** 0.25)


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        ("**PARIS**.", "Paris"),
        ("the  Nile", "Nile"),
        ("“O’Neill”", "O'Neill"),
        ("Washington DC", "Washington, D.C."),
        ("well known", "well-known"),
        ("Ｃａｆｅ\u0301", "café"),
        ("北京 。", "北京"),
        ("3km", "3 km"),
        ("x + 1", "x+1"),
        ("Paris. It lies on the Seine.", "Paris"),
        ("St. Louis", "St Louis"),
        ("Paris\n\nIt lies on the Seine.", "Paris"),
        ("$x^2$", "x²"),
        ("2 (x + 1).", "2(x+1)"),
    ],
)
def test_what_a_marker_would_overlook_is_the_same(answer, reference):
    assert same_text(answer, reference)


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        ("C", "C++"),
        ("314 m", "3.14 m"),
        ("5 °C", "-5 °C"),
        ("x-1", "x+1"),
        ("Vitamin", "Vitamin A"),
        ("not Paris", "Paris"),
        ("Paris or Lyon", "Paris"),
        ("Paris (or Lyon)", "Paris"),
        ("!", "?"),
        ("cafe", "café"),
        ("2x+1", "2(x+1)"),
        ("[0,1)", "[0,1]"),
        ("a=b", "a!=b"),
        ("f(x)", "f'(x)"),
        ("102", "10²"),
        ("Yes, and no", "yes"),
    ],
)
def test_what_changes_the_meaning_is_not(answer, reference):
    assert not same_text(answer, reference)


@pytest.mark.parametrize(
    ("reply", "cut_off", "expected"),
    [
        ("Paris", False, "Paris"),
        ("Answer: Lyon\nNo.\n**Final answer:**\nSt. Louis\nBye", False, "St. Louis"),
        ("<think>Answer: Lyon</think>答案是巴黎", False, "巴黎"),
        (r"So \boxed{\text{Paris}}.", False, "Paris"),
        ('{"answer": "Paris"}', False, "Paris"),
        ('{"answer": "Paris", "confidence": 0.9}', False, "Paris"),
        ("### Final answer\nParis\nBye", False, "Paris"),
        ("<answer>Paris</answer>", False, "Paris"),
        (r"\boxed{\frac{\pi}{2}}", False, r"\frac{\pi}{2}"),
        ("Answer: Paris\nAsk if the answer is unclear.", False, "Paris"),
        ("Answer: Paris\nThis answer is certain.", False, "Paris"),
        ("Answer: Paris\nBecause the", True, "Paris"),
        ("Answer: Par", True, None),
        ("Paris may be", True, None),
        (" ", False, None),
    ],
)
def test_the_last_stated_text_is_the_answer(reply, cut_off, expected):
    assert extract_text(reply, cut_off=cut_off) == expected


@pytest.mark.parametrize(
    ("reply", "reference", "expected"),
    [
        ("It is in **New\nYork**, I think.", "new york", True),
        ("首都是北京市", "北京", True),
        ("共有12个", "12", True),
        ("A comparison", "Paris", False),
        ("120, 3.12, 12.5 or -12", "12", False),
        ("Use C++", "C", False),
    ],
)
def test_contains_wants_whole_words(reply, reference, expected):
    assert contains(reply, reference) is expected
