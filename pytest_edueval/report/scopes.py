"""The order in which scopes are listed, and the metric that stands for each."""

import re
from collections.abc import Collection, Iterable, Mapping

from pytest_edueval.core.metrics import CUT_OFF, MACRO_ACCURACY, NO_ANSWER, Metric
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key

RATES = (NO_ANSWER.name, CUT_OFF.name)
_NUMBER = re.compile(r"\d+")


def benchmark_of(scope: Scope) -> str:
    """For a family, its first member."""
    return next(iter(scope.tasks))[0]


def is_side_view(scope: Scope) -> bool:
    """It cuts across the benchmark's main groups, as MMLU's categories and any breakdown do."""
    return scope.kind == "breakdown" or (scope.kind == "group" and scope.name.count("/") > 1)


def in_tree_order(names: Iterable[str], scopes: Mapping[str, Scope]) -> list[Scope]:
    """Family, benchmark, each group above its tasks, and then the side views."""
    place = {name: number for number, name in enumerate(scopes)}

    def path(scope: Scope) -> tuple[int, ...]:
        (benchmark, _), task = next(iter(scope.tasks.items()))
        family = (s.name for s in families if not s.tasks.keys().isdisjoint(scope.tasks))
        top = (place[next(family, benchmark)], place[benchmark])
        if scope.kind == "family":
            return (place[scope.name],)
        if scope.kind == "benchmark":
            return top
        if is_side_view(scope):
            return (*top, len(place) + place[scope.name])
        if scope.kind == "task" and task.groups and "/" not in task.groups[0]:
            return (*top, place[f"{benchmark}/{task.groups[0]}"], place[scope.name])
        return (*top, place[scope.name])

    families = [scope for scope in scopes.values() if scope.kind == "family"]
    return sorted((scopes[name] for name in names if name in scopes), key=path)


def headline(scope: Scope, measured: Collection[str]) -> str | None:
    """Its published average, or else the first metric that its tasks declare."""
    declared = (metric.name for task in scope.tasks.values() for metric in task.metrics)
    recorded = (name for name in measured if name not in (*RATES, MACRO_ACCURACY.name))
    return next((n for n in (*scope.averages, *declared, *recorded) if n in measured), None)


def is_merit(metric: Metric | None) -> bool:
    """Whether it is known to have a better end. A detail that is no rate, as a length, has none."""
    return metric is not None and (metric.is_rate or not metric.detail)


def is_uniform(scope: Scope) -> bool:
    """Whether all its tasks are measured in the same way."""
    return len({task.metrics for task in scope.tasks.values()}) == 1


def main_groups(benchmark: str, scopes: Mapping[str, Scope]) -> list[Scope]:
    return [
        scope
        for scope in scopes.values()
        if scope.kind == "group" and benchmark_of(scope) == benchmark and not is_side_view(scope)
    ]


def short_name(scope: Scope) -> str:
    """Its name within its benchmark."""
    return scope.name.split("/", 1)[-1]


def task_title(scope: Scope, known_as: str) -> str:
    """`known_as`, and then the name in words of a task that has one, as EduEval's do."""
    aliases = next(iter(scope.tasks.values())).aliases if scope.kind == "task" else ()
    return " ".join([known_as, *aliases[:1]])


def in_item_order(keys: Iterable[Key]) -> list[Key]:
    """The same whatever order the items finished in, with `a-2` before `a-10`."""

    def padded(text: str) -> str:
        return _NUMBER.sub(lambda match: match[0].zfill(12), text)

    return sorted(keys, key=lambda k: (k.benchmark, padded(k.task), padded(k.id), k.sample))
