"""EduEval, a benchmark of Chinese school education (arXiv:2512.00290)."""

from pytest_edueval.benchmarks._edueval.benchmark import EduEval as edueval

__all__ = ["edueval"]
