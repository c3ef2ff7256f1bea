"""The built-in benchmarks. Call one with its settings: `mmlu(shots=0)`."""

from pytest_edueval.benchmarks._mmlu.benchmark import MMLU as mmlu
from pytest_edueval.core.benchmark import Benchmark

__all__ = ["built_in", "mmlu"]


def built_in() -> list[Benchmark]:
    """Every built-in benchmark, with its default settings."""
    return [mmlu()]
