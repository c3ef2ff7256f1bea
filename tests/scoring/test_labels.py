import pytest

from pytest_edueval.scoring.labels import extract_label, extract_mark
from pytest_edueval.scoring.letters import listed_letters

NAMES = ["基础知识", "个人信息", "分析", "归纳", "推断与迁移", "回应与拓展", "认同", "质疑", "指导"]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("7", 7),
        ("答案：**７**", 7),
        ("7. 认同", 7),
        ("认同", 7),
        ("8\n理由：前 2 句都在反问。", 8),
        ("分析：说话人提了 2 个要求，因此属于第9类。", 9),
        ("这段话属于“质疑”，不属于认同。", 8),
        ("答案：3\n它也有点像类别 4。", 3),
        ("<think>答案：1</think>Label: 5", 5),
        ("答案：3 或 4", None),
        ("1. 基础知识\n2. 个人信息", None),
        ("10", None),
        ("0", None),
        ("无法判断", None),
    ],
)
def test_a_class_is_read_by_number_or_name(reply, expected):
    assert extract_label(reply, NAMES) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("85", 85),
        ("83.4", 83.4),
        ("100", 100),
        ("得分：100分", 100),
        ("总分：100", 100),
        ("**８５分**", 85),
        ("满分100分，我给85分。", 85),
        ("总分100分，这篇作文得78分。", 78),
        ("评分：82分（满分100分）", 82),
        ("88/100", 88),
        ("在0到100之间，这篇文章可得 76 分", 76),
        ("内容得分：30\n语言得分：25\n总分：80", 80),
        ("86分。开头可得 5 分。", 86),
        ("全文约 600 字，分 3 段，84分", 84),
        ("I would give it 72 out of 100.", 72),
        ("这篇作文可以得到85分。", 85),
        ("按照总分100分计算，我给85分", 85),
        ("得分为85分。其中内容得分35分，语言得分30分。", 85),
        ("可得80到85分", None),
        ("满分100分", None),
        ("得分：8/10", None),
        ("80-85分", None),
        ("得分：150", None),
        ("得分：-5", None),
        ("写得很好", None),
    ],
)
def test_a_mark_is_not_an_echo_of_the_scale(reply, expected):
    assert extract_mark(reply) == expected


def test_a_reply_that_was_cut_off_counts_only_if_it_had_answered():
    assert extract_mark("得分：85\n这篇作文", cut_off=True) == 85
    assert extract_mark("得分：8", cut_off=True) is None
    assert extract_mark("第 2 段写得", cut_off=True) is None
    assert extract_label("答案：4，因为", NAMES, cut_off=True) == 4
    assert extract_label("第 2 句里", NAMES, cut_off=True) is None


def test_options_within_a_question_are_found_in_any_style():
    assert listed_letters("哪个？A.甲B．乙 (C)丙") == "ABC"
    assert listed_letters("Which vitamin prevents scurvy? It is not A.") == ""
