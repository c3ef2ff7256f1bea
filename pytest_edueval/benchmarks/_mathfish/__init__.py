"""MathFish (Lucy et al., 2024, arXiv:2408.04226): aligning problems with Common Core standards."""

from pytest_edueval.benchmarks._mathfish.tagging import Tagging as mathfish_tagging
from pytest_edueval.benchmarks._mathfish.traversal import Traversal as mathfish_traversal
from pytest_edueval.benchmarks._mathfish.verification import Verification as mathfish_verification

__all__ = ["mathfish_tagging", "mathfish_traversal", "mathfish_verification"]
