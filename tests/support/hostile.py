"""Replies that are made to stall an extractor, and every extractor that reads a reply."""

import random
from contextlib import suppress

from pytest_edueval.benchmarks import crux, gsm, mmlu_redux, zebra_grid
from pytest_edueval.scoring.labels import extract_label, extract_mark
from pytest_edueval.scoring.letter_sets import extract_letters
from pytest_edueval.scoring.letters import extract_letter
from pytest_edueval.scoring.literals import canonical_literal
from pytest_edueval.scoring.marking import mark_contained, mark_text
from pytest_edueval.scoring.numbers import extract_number, parse_number
from pytest_edueval.scoring.overlap import bleu, f1, rouge_l
from pytest_edueval.scoring.verdicts import Criterion, UnreadableVerdict, read_verdict
from tests.support.zeroeval import GRID, attempt

OPENINGS = ["", '{"answer": "', '{"answer": ', "Answer: ", '{"solution": {"House 1": {"Name": "']
PIECES = [
    *"{}[(\"'\\`*$_-,.:=/ \n\t19Aa\0\ud800１½²",
    *(
        "{}",
        "1,",
        "1 ",
        "1/",
        "9**",
        "9^",
        "0.",
        "1e9",
        "A ",
        "(A) ",
        "A or ",
        "1 or ",
        "\\u",
        '\\"',
    ),
    *("answer", "answer:", "Answer: A\n", "answer is ", '"answer":', '"answer": "', '"answer": 1,'),
    *('{"a":', '"reasoning"', '"solution": {', '"House 1": {"Name": "eri"},', '{"House": 1}'),
    *("\\boxed{", "\\frac{", "\\text{", "<think>", "</think>", "#### ", "## Question:\n", "答案"),
    *("f(", ") == ", "```", "not ", " million", "Therefore. "),
    *(
        "分",
        "\u0316\u0301",
        "1分",
        "二十",
        "属于1",
        "总分100分,",
        "得分：1",
        '{"score": 1}',
        "\n内容：",
    ),
    *("Wait, ", "Correction: A. ", "Why?\nA. ", "yes or ", "- A\n", "1'000", "[THINK]"),
]
REFERENCE = "学生喜欢数学 and a 1 " * 20


def _verdict(reply):
    with suppress(UnreadableVerdict):
        return read_verdict(reply, [Criterion("内容", 20)])


def _through(benchmark, target, **fields):
    return lambda reply: attempt(benchmark, reply, target, model="Llama-3.1", **fields).answer


EXTRACTORS = {
    "letter": extract_letter,
    "letters": lambda reply: extract_letters(reply, 6),
    "text": lambda reply: mark_text(reply, ["Paris", "yes", "5 km"]).answer,
    "contains": lambda reply: mark_contained(reply, ["1 a"]).answer,
    "label": lambda reply: extract_label(reply, ["分析", "归纳"]),
    "mark": extract_mark,
    "verdict": _verdict,
    "overlap": lambda reply: [metric(reply, REFERENCE) for metric in (rouge_l, bleu, f1)],
    "number": extract_number,
    "parse_number": parse_number,
    "literal": canonical_literal,
    **{
        f"{benchmark.name}:{protocol}": _through(benchmark(protocol=protocol), target, **fields)
        for protocol in ("robust", "published")
        for benchmark, target, fields in [
            (gsm, 1, {}),
            (crux, "'a'", {}),
            (mmlu_redux, "A", {"options": ("w", "x", "y", "z")}),
            (zebra_grid, GRID, {}),
        ]
    },
}


def repeated(opening, piece, size):
    """One piece over and over, closed so that it is read as an answer."""
    return (opening + piece * (size // len(piece)))[: size - 2] + '"}'


def in_runs(seed, size, runs=12):
    """Long runs of pieces that the seed picks."""
    rng = random.Random(seed)
    return "".join(
        repeated(rng.choice(OPENINGS), rng.choice(PIECES), size // runs) for _ in range(runs)
    )
