"""Metrics that only their task's own function can aggregate."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pytest_edueval.core.outline import Outline
from pytest_edueval.results.tallies import Tally, TaskName, natural_order

Aggregator = Callable[[Outline, str, str, Sequence[Any]], float]
"""From a benchmark's outline, a task, a metric's name and the items' stats, to the metric.

The program that scores the run supplies it, so no saved file names code to run.
"""


def aggregate_custom(
    outlines: Iterable[Outline], tallies: Mapping[TaskName, Tally], aggregator: Aggregator
) -> list[str]:
    """Fill in each tally's `custom`, and return a note for each value that is left undefined."""
    notes = []
    for outline in outlines:
        for task in outline.tasks:
            tally = tallies.get((outline.name, task.name), Tally())
            for name in (metric.name for metric in task.metrics if metric.aggregate == "custom"):
                items = sorted(tally.items, key=lambda item: natural_order(item.id))
                stats = [each for item in items for each in item.stats(name)]
                if not stats:
                    continue
                try:
                    tally.custom[name] = _finite(aggregator(outline, task.name, name, stats))
                except Exception as error:  # the function is the task's, and may raise anything
                    cause = f"{type(error).__name__}: {error}"
                    notes.append(f"{outline.task_scope(task.name)}.{name} is undefined: {cause}")
    return notes


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(f"the task's function gave {value}")
    return float(value)
