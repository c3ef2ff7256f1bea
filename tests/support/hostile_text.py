"""Replies that are made to stall the scorers of free text, labels and verdicts."""

import random
from contextlib import suppress

from pytest_edueval.scoring.labels import extract_label, extract_mark
from pytest_edueval.scoring.overlap import bleu, f1, rouge_l
from pytest_edueval.scoring.phrases import contains, extract_text, same_text, without_label
from pytest_edueval.scoring.verdicts import Criterion, UnreadableVerdict, read_verdict

REFERENCE = "学生喜欢数学 and a 1 " * 20
PIECES = [
    *'{[("*-.,: \n19a分\0\ud800\u0301',
    *(
        "\u0316\u0301",
        "1 ",
        "1分",
        "1.",
        "a ",
        "学生",
        "答案",
        "答案：",
        "属于1",
        "满分",
        "得分：1",
    ),
    *(
        "总分100分,",
        "Answer: ",
        "\\boxed{",
        '{"a":',
        '{"score": 1}',
        "内容\n",
        "\n内容：",
        "<skipped>",
    ),
]


def _verdict(reply):
    with suppress(UnreadableVerdict):
        return read_verdict(reply, [Criterion("内容", 20)])


SCORERS = {
    "text": extract_text,
    "whole": without_label,
    "same": lambda reply: same_text(reply, "Paris"),
    "contains": lambda reply: contains(reply, "1 a"),
    "label": lambda reply: extract_label(reply, ["分析", "归纳"]),
    "mark": extract_mark,
    "verdict": _verdict,
    "rouge_l": lambda reply: rouge_l(reply, REFERENCE),
    "bleu": lambda reply: bleu(reply, REFERENCE),
    "f1": lambda reply: f1(reply, REFERENCE),
}


def run_of(piece, size):
    return piece * (size // len(piece))


def mixed_runs(seed, size, runs=20):
    rng = random.Random(seed)
    return "".join(run_of(rng.choice(PIECES), size // runs) for _ in range(runs))
