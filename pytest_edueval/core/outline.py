"""A benchmark as plain data: its tasks, groups, metrics and settings, without items or code."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from pytest_edueval.core.errors import unknown
from pytest_edueval.core.metrics import ACCURACY, FROM_OUTCOMES, STANDARD, Metric


@dataclass(frozen=True)
class Task:
    name: str
    _: KW_ONLY
    groups: tuple[str, ...] = ()
    size: int | None = None
    """How many items it has, if that is known without loading them."""
    metrics: tuple[Metric, ...] = ()
    """Its own metrics, in place of the benchmark's."""

    @property
    def graded(self) -> bool:
        """Whether its items get scores only, and are neither right nor wrong."""
        return all(metric.name != ACCURACY.name for metric in self.metrics)


@dataclass(frozen=True)
class Outline:
    name: str
    version: int
    tasks: tuple[Task, ...]
    settings: Mapping[str, Any] = field(default_factory=dict)

    def task_scope(self, task: str) -> str:
        """A benchmark that is all one task has no scope below its own."""
        return self.name if task == self.name and len(self.tasks) == 1 else f"{self.name}/{task}"


@dataclass(frozen=True)
class Scope:
    """A named set of tasks: a benchmark, one of its groups, or one task."""

    name: str
    kind: str
    tasks: dict[tuple[str, str], Task]
    """By benchmark and task name."""

    @property
    def metrics(self) -> dict[str, Metric]:
        """What a gate on this scope may name."""
        declared = {metric.name: metric for task in self.tasks.values() for metric in task.metrics}
        known = STANDARD | FROM_OUTCOMES | declared
        if ACCURACY.name not in declared:
            del known["accuracy"], known["macro_accuracy"]
        return known

    @property
    def size(self) -> int | None:
        sizes = [task.size for task in self.tasks.values()]
        return None if None in sizes else sum(filter(None, sizes))


def scopes_of(outlines: Iterable[Outline]) -> dict[str, Scope]:
    scopes: dict[str, Scope] = {}
    for outline in outlines:
        for task in outline.tasks:
            kinds = {outline.task_scope(task.name): "task"}
            kinds |= {f"{outline.name}/{group}": "group" for group in task.groups}
            kinds[outline.name] = "benchmark"
            for name, kind in reversed(kinds.items()):
                scopes.setdefault(name, Scope(name, kind, {})).tasks[outline.name, task.name] = task
    return scopes


def find_scopes(pattern: str, scopes: Mapping[str, Scope]) -> list[Scope]:
    """The scopes that a name or a glob means."""
    if pattern in scopes:
        return [scopes[pattern]]
    if found := [scope for name, scope in scopes.items() if fnmatchcase(name, pattern)]:
        return found
    # A task's name without its benchmark is a likelier slip than a misspelling.
    whole = [name for name in scopes if name.endswith(f"/{pattern}")]
    raise unknown("scope", pattern, whole or scopes)
