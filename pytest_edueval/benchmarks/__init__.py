"""The built-in benchmarks. Call one with its settings: `mmlu(shots=0)`."""

from pytest_edueval.benchmarks._edueval import edueval
from pytest_edueval.benchmarks._harness import harness
from pytest_edueval.benchmarks._mathfish import (
    mathfish_tagging,
    mathfish_traversal,
    mathfish_verification,
)
from pytest_edueval.benchmarks._mmlu import mmlu
from pytest_edueval.benchmarks._questions import questions
from pytest_edueval.benchmarks._text import text
from pytest_edueval.benchmarks._zeroeval import (
    alpaca_eval,
    crux,
    gsm,
    math_l5,
    mmlu_redux,
    zebra_grid,
)
from pytest_edueval.core.benchmark import Benchmark

__all__ = [
    "alpaca_eval",
    "built_in",
    "crux",
    "edueval",
    "gsm",
    "harness",
    "math_l5",
    "mathfish_tagging",
    "mathfish_traversal",
    "mathfish_verification",
    "mmlu",
    "mmlu_redux",
    "questions",
    "text",
    "zebra_grid",
]


def built_in() -> list[Benchmark]:
    """Every built-in benchmark, with its default settings."""
    zeroeval = [gsm(), mmlu_redux(), zebra_grid(), crux(), math_l5(), alpaca_eval()]
    mathfish = [mathfish_verification(), mathfish_tagging(), mathfish_traversal()]
    return [mmlu(), edueval(), *zeroeval, *mathfish]
