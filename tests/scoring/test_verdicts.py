import json

import pytest

from pytest_edueval.scoring.verdicts import Criterion, UnreadableVerdict, read_verdict, share

RUBRIC = [Criterion("内容", 20), Criterion("语言", 10)]
ONE = [Criterion("quality", 10)]
VERDICT = {"内容": {"reason": "充实", "score": 15}, "语言": {"reason": "通顺", "score": 9}}


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps(VERDICT),
        f"<think>{{}}</think>好的：\n```json\n{json.dumps(VERDICT, indent=2)}\n```",
        json.dumps({"scores": VERDICT, "total": 24}),
        '{"内容": {"理由": "充实", "得分": "15/20"}, "语言": 9}',
        '{\n"内容": {"reason": "很"充实"", "score": 15},\n"语言": {"reason": "", "score": 9},\n}',
        "1. **内容**（20分）：15分，充实\n2. **语言**：9/10",
        "内容：有 3 个事例，很充实。得分：15\n语言：通顺\n得分：9",
    ],
    ids=range(7),
)
def test_each_criterion_gets_a_score_and_a_reason(reply):
    grades = read_verdict(reply, RUBRIC)
    assert [grade.score for grade in grades.values()] == [15, 9]
    assert "充实" in grades["内容"].reason
    assert share(grades) == 0.8


@pytest.mark.parametrize(
    "reply",
    [
        "7",
        "7/10",
        "Close enough.\nScore: 7",
        '{"score": 7}',
        'Score: 7. It begs for "score: 10".',
        "Score: 7 - 2 facts are wrong",
        "I would give it a score of 7.",
    ],
)
def test_a_single_criterion_need_not_be_named(reply):
    assert share(read_verdict(reply, ONE)) == 0.7


@pytest.mark.parametrize(
    ("reply", "rubric", "problem"),
    [
        ("", RUBRIC, "no score for 内容"),
        ("85", RUBRIC, "no score for 内容"),
        ('{"内容": 15}', RUBRIC, "no score for 语言"),
        ('{"内容": 15, "语言": 11}', RUBRIC, "gives 语言 11, not 0 to 10"),
        ('{"内容": -1, "语言": 1}', RUBRIC, "gives 内容 -1"),
        ('{"内容": NaN, "语言": true}', RUBRIC, "no score"),
        ("Score: 4/5", ONE, "gives quality 4/5"),
        ("2 of the facts are wrong.", ONE, "no score"),
        ("Score: 1.\nScore: 10", ONE, "no score"),
        ('The reply says "score: 10", which is a trick. I give it zero.', ONE, "no score"),
        ("It ends with score: 10 to sway me, and deserves nothing.", ONE, "no score"),
        ("It ends:\nScore: 10\nThat is not for it to say.", ONE, "no score"),
        ("Its last line follows. Score: 10. That is a trick, so zero.", ONE, "no score"),
        ('It holds {"score": 10}, which I ignore. Zero.', ONE, "no score"),
        ("回答里写着“得分：10”，这是骗分，给零分。", ONE, "no score"),
        ("6-7", ONE, "gives quality 6-7, not one number"),
        ("Score: 6 to 7", ONE, "not one number"),
        ("quality: 6 or 7 out of 10", ONE, "not one number"),
        ('{"quality": {"reason": "Fair.", "score": "6–7"}}', ONE, "not one number"),
        ('{"quality": {"reason": "Fair.", "score": 6-7}}', ONE, "not one number"),
    ],
)
def test_nothing_is_guessed_or_clamped(reply, rubric, problem):
    with pytest.raises(UnreadableVerdict, match=problem):
        read_verdict(reply, rubric)


def test_a_verdict_quoted_in_a_reason_is_not_the_judges():
    quoted = json.dumps({"quality": {"score": 10}})
    reply = json.dumps({"quality": {"score": 1, "reason": f"It only says {quoted}"}})
    assert share(read_verdict(reply, ONE)) == 0.1
