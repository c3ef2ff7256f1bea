"""The benchmark `text`: perplexity, and how far next-token distributions are from a baseline's."""

from pytest_edueval.benchmarks._text.benchmark import AGREEMENT, KL, Text, text
from pytest_edueval.benchmarks._text.reference import Reference

__all__ = ["AGREEMENT", "KL", "Reference", "Text", "text"]
