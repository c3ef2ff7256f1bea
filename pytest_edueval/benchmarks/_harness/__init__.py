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
from pytest_edueval.benchmarks._harness.index import is_task

__all__ = ["Harness", "aggregator", "benchmarks_for", "grade", "harness", "is_task", "task_files"]
