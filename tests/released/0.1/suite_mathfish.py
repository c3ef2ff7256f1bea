"""MathFish: aligning K-12 problems with Common Core standards, on the 4,356 dev problems."""

import pytest

from pytest_edueval.benchmarks import mathfish_tagging, mathfish_traversal, mathfish_verification


@pytest.mark.evaluate(mathfish_verification(negatives="all-negative-types"))
def test_verification(item, attempt, record):
    """The model says yes to a problem's own standards, and no to others."""
    record(**mathfish_verification.scores(item, attempt))
    assert attempt.answer == item.target


@pytest.mark.evaluate(mathfish_tagging(mode="single_tree"))
def test_tagging(item, attempt, record):
    """At each level of the tree, it picks the right options and no others."""
    record(**mathfish_tagging.scores(item, attempt))
    assert attempt.answer == item.target


@pytest.mark.evaluate(mathfish_traversal())
def test_traversal(item, attempt, record):
    """Following its own picks, it ends at the problem's standards, where those are known."""
    record(**mathfish_traversal.scores(item, attempt))
    if item.target is not None:
        assert attempt.answer == item.target
