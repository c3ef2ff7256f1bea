"""The tasks of lm-evaluation-harness, run through its own task objects.

Importing this package does not import lm-eval. That happens when a task is first declared.
"""

from pytest_edueval.benchmarks._harness.aggregating import aggregator
from pytest_edueval.benchmarks._harness.benchmark import (
    Harness,
    benchmarks_for,
    grade,
    harness,
    task_files,
)
from pytest_edueval.benchmarks._harness.definitions import is_task_file
from pytest_edueval.benchmarks._harness.index import installed_index, is_installed, matching_names

__all__ = [
    "Harness",
    "aggregator",
    "benchmarks_for",
    "grade",
    "harness",
    "installed_index",
    "is_installed",
    "is_task_file",
    "matching_names",
    "task_files",
]
