"""MMLU (Hendrycks et al., 2021, arXiv:2009.03300)."""

from pytest_edueval.benchmarks._mmlu.benchmark import MMLU as mmlu

__all__ = ["mmlu"]
