"""Any metric as a weighted sum of plain means, so that one method serves them all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from pytest_edueval.core.metrics import ACCURACY, MACRO_ACCURACY, Metric
from pytest_edueval.core.outline import Scope


@dataclass(frozen=True)
class Term:
    """The mean of `metric` over the items of `scope`, which makes up `share` of the whole."""

    scope: Scope
    metric: Metric
    share: float = 1.0


def metric_of(scope: Scope, name: str) -> Metric:
    """A score that a test records without declaring it has no known bounds."""
    return scope.metrics.get(name) or Metric(name, low=None, high=None)


def terms_of(
    scopes: Mapping[str, Scope], scope: Scope, name: str, has_items: Callable[[Term], bool]
) -> list[Term]:
    """A mean is one term. An average shares its weight among those parts that have items."""
    if name in scope.averages:
        named = scope.averages[name].parts
        parts = [(scopes[part], metric) for part, metric in named if part in scopes]
    elif name == MACRO_ACCURACY.name:
        parts = [(replace(scope, tasks={k: v}), ACCURACY.name) for k, v in scope.tasks.items()]
    else:
        term = Term(scope, metric_of(scope, name))
        return [term] if has_items(term) else []
    found = [terms for part in parts if (terms := terms_of(scopes, *part, has_items))]
    return [replace(term, share=term.share / len(found)) for terms in found for term in terms]
