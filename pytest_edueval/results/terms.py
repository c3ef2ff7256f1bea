"""Any metric as a weighted sum of metrics over items, so that one method serves them all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from pytest_edueval.core.metrics import ACCURACY, MACRO_ACCURACY, Metric
from pytest_edueval.core.outline import Scope


@dataclass(frozen=True)
class Term:
    """The value of `metric` over the items of `scope`, which makes up `share` of the whole."""

    scope: Scope
    metric: Metric
    share: float = 1.0


def metric_of(scope: Scope, name: str) -> Metric:
    """A score that a test records without declaring it has no known bounds."""
    return scope.metrics.get(name) or Metric(name, low=None, high=None)


def helper_scores(scope: Scope) -> set[str]:
    """The scores that only weight or flag a metric, and are no metrics themselves."""
    named = (name for each in scope.metrics.values() for name in (each.weight, each.lower_bound_if))
    return {name for name in named if name and name not in scope.metrics}


def terms_of(
    scopes: Mapping[str, Scope], scope: Scope, name: str, size: Callable[[Term], int]
) -> list[Term]:
    """A plain metric is one term. An average shares its weight among the parts that have items.

    `size` counts a term's items.
    """
    return _terms_and_size(scopes, scope, name, size)[0]


def _terms_and_size(
    scopes: Mapping[str, Scope], scope: Scope, name: str, size: Callable[[Term], int]
) -> tuple[list[Term], int]:
    average = scope.averages.get(name)
    if average:
        parts = [(scopes[part], metric) for part, metric in average.parts if part in scopes]
    elif name == MACRO_ACCURACY.name:
        tasks = (
            replace(scope, tasks={key: task}, averages={}) for key, task in scope.tasks.items()
        )
        parts = [(task, ACCURACY.name) for task in tasks]
    else:
        term = Term(scope, metric_of(scope, name))
        count = size(term)
        return [term] if count else [], count
    found = [_terms_and_size(scopes, *part, size) for part in parts]
    weights = [count if average and average.by_size else min(count, 1) for _, count in found]
    total = sum(weights)
    terms = [
        replace(term, share=term.share * weight / total)
        for (own, _), weight in zip(found, weights, strict=True)
        for term in own
    ]
    return terms, sum(count for _, count in found)
