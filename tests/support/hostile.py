"""Replies that are made to stall an extractor, and every extractor that reads a reply."""

import random

from pytest_edueval.benchmarks import crux, gsm, mmlu_redux, zebra_grid
from pytest_edueval.scoring.letters import extract_letter
from pytest_edueval.scoring.literals import canonical_literal
from pytest_edueval.scoring.numbers import extract_number, parse_number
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
]


def _through(benchmark, target, **fields):
    return lambda reply: attempt(benchmark, reply, target, model="Llama-3.1", **fields).answer


EXTRACTORS = {
    "letter": extract_letter,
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
