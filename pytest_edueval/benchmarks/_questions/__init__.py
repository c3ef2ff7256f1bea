"""A user's own file of questions."""

from pytest_edueval.benchmarks._questions.benchmark import Questions as questions
from pytest_edueval.benchmarks._questions.grading import grade
from pytest_edueval.benchmarks._questions.names import file_slug
from pytest_edueval.data.questions import SUFFIXES

__all__ = ["SUFFIXES", "file_slug", "grade", "questions"]
