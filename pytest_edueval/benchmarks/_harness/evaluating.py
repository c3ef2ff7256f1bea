"""One document through a task's own filters and metrics, as lm-eval's evaluator takes it.

This module is also sent into the sandbox, so it imports nothing of ours.
"""

from collections.abc import Sequence
from copy import copy, deepcopy
from typing import Any, NamedTuple

Values = dict[str, dict[str, Any]]
"""By filter, and then by metric."""


class Answered(NamedTuple):
    """One request, with a response for each of its repeats."""

    kind: str
    responses: list[Any]


def filtered(task: Any, doc: Any, answered: Sequence[Answered]) -> dict[str, list[Any]]:
    """What each filter makes of each request's responses."""
    from lm_eval.api.instance import Instance

    doc = deepcopy(doc)
    instances = [
        Instance(each.kind, doc, (), place, resps=list(each.responses))
        for place, each in enumerate(answered)
    ]
    own = copy(task)  # several threads may filter at once
    own._instances = instances
    own.apply_filters()
    return {
        name: [instance.filtered_resps[name] for instance in instances]
        for name in instances[0].filtered_resps
    }


def evaluate(task: Any, doc: Any, answered: Sequence[Answered]) -> Values:
    """The task's own values for a document."""
    values = {}
    for name, responses in filtered(task, doc, answered).items():
        results = task.process_results(deepcopy(doc), responses)
        values[name] = {str(key): value for key, value in results.items()}
    return values
