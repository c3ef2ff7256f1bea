"""The scopes that a gate's glob stands for."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from pytest_edueval.core.errors import unknown
from pytest_edueval.core.metrics import COSTS, STANDARD, Metric
from pytest_edueval.core.outline import Scope
from pytest_edueval.results.drift import drift_metrics


def gateable(scope: Scope) -> dict[str, Metric]:
    """What a gate on this scope may name."""
    return scope.metrics | drift_metrics(scope)


def is_glob(pattern: str) -> bool:
    """Whether it has a wildcard."""
    return bool(set(pattern) & set("*?["))


def scopes_matching(pattern: str, metric: str, scopes: Mapping[str, Scope]) -> list[str]:
    """Those that have the metric, or none if this is no glob or matches nothing.

    `*` stays between slashes. Where it finds tasks or benchmarks, it means those alone.
    """
    matched = [
        scope
        for name, scope in scopes.items()
        if is_glob(pattern)
        and name == scope.name  # under another name, it stands in for an unloaded breakdown
        and name.count("/") == pattern.count("/")
        and fnmatchcase(name, pattern)
        and scope.size != 0
    ]
    if not matched:
        return []
    having = [scope for scope in matched if metric in gateable(scope)]
    if not having:
        raise unknown("metric", metric, {name for scope in matched for name in gateable(scope)})
    if metric in STANDARD.keys() - COSTS.keys():  # every scope admits these; only some expect them
        having = [scope for scope in having if _declares(scope, metric)] or having
    tasks = [scope for scope in having if scope.kind in ("task", "benchmark")]
    return [scope.name for scope in [each for each in tasks if not each.alias] or tasks or having]


def _declares(scope: Scope, name: str) -> bool:
    return any(metric.name == name for task in scope.tasks.values() for metric in task.metrics)
