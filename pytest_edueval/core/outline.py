"""A benchmark as plain data: its tasks, groups, metrics and settings, without items or code."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Literal

from pytest_edueval.core.capabilities import Capability
from pytest_edueval.core.errors import UsageError, unknown
from pytest_edueval.core.metrics import ABILITY, ACCURACY, FROM_OUTCOMES, STANDARD, Average, Metric

Kind = Literal["family", "benchmark", "group", "task", "breakdown"]


@dataclass(frozen=True)
class Task:
    name: str
    _: KW_ONLY
    groups: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    """Other names by which it can be selected and gated."""
    size: int | None = None
    """How many items it runs, if that is known without loading them."""
    metrics: tuple[Metric, ...] = ()
    """Its own metrics, in place of the benchmark's."""
    needs_judge: bool = False
    """Without a judge, its items are skipped."""
    needs_sandbox: bool = False
    """It runs a model's code, so without a sandbox the run is refused."""
    needs: tuple[Capability, ...] = ()
    """What the engine must be able to do. Otherwise the run is refused before weights load."""

    @property
    def graded(self) -> bool:
        """Whether its items get scores only, and are neither right nor wrong."""
        return all(metric.name != ACCURACY.name for metric in self.metrics)


@dataclass(frozen=True)
class Family:
    """A scope above several benchmarks."""

    name: str
    members: tuple[str, ...]


@dataclass(frozen=True)
class Outline:
    name: str
    version: int
    tasks: tuple[Task, ...]
    settings: Mapping[str, Any] = field(default_factory=dict)
    family: Family | None = None
    averages: tuple[Average, ...] = ()
    facets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each breakdown, with the values that the loaded items have."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """The reason for each loaded item that is not run, by its id."""
    test: str = ""
    """A fingerprint of the test function's code."""
    helpers: str = ""
    """A fingerprint of the project's own functions that the test calls."""
    defaults: tuple[str, ...] = ()
    """The names of the settings that are at their default."""
    reader: int = 1
    """The benchmark's `reader_version`."""
    source: str | None = None
    """Where its data came from, if the benchmark says."""

    @property
    def size(self) -> int | None:
        """How many items its tasks declare, if all of them do."""
        sizes = [task.size for task in self.tasks if task.size is not None]
        return sum(sizes) if len(sizes) == len(self.tasks) else None

    def task_scope(self, task: str) -> str:
        """A benchmark that is all one task has no scope below its own."""
        return self.name if task == self.name and len(self.tasks) == 1 else f"{self.name}/{task}"


@dataclass(frozen=True)
class Scope:
    """A named set of tasks. A breakdown holds only those of their items that have its `facet`."""

    name: str
    kind: Kind
    tasks: dict[tuple[str, str], Task]
    """By benchmark and task name."""
    averages: dict[str, Average] = field(default_factory=dict)
    facet: str | None = None
    alias: bool = False
    whole: bool = True
    """False for a family of which some member is not in the run."""

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """What a gate on this scope may name."""
        declared = {metric.name: metric for task in self.tasks.values() for metric in task.metrics}
        known = STANDARD | FROM_OUTCOMES | {ABILITY.name: ABILITY} | declared
        if ACCURACY.name not in declared:
            del known["accuracy"], known["macro_accuracy"], known[ABILITY.name]
        return known | {name: known.get(name, Metric(name)) for name in self.averages}

    @property
    def size(self) -> int | None:
        sizes = [task.size for task in self.tasks.values()]
        return None if None in sizes or self.facet or not self.whole else sum(filter(None, sizes))


def scopes_of(outlines: Iterable[Outline]) -> dict[str, Scope]:
    outlines = list(outlines)
    present = {outline.name for outline in outlines}
    scopes: dict[str, Scope] = {}
    for outline in outlines:
        for task in outline.tasks:
            for scope in _scopes_around(outline, task, present):
                scopes.setdefault(scope.name, scope).tasks[outline.name, task.name] = task
        for facet, values in outline.facets.items():
            for value in values:
                name = f"{outline.name}/{facet}/{value}"
                tasks = scopes[outline.name].tasks
                scopes.setdefault(name, Scope(name, "breakdown", tasks, facet=f"{facet}/{value}"))
    for average in (average for outline in outlines for average in outline.averages):
        if average.scope in scopes:
            scopes[average.scope].averages[average.name] = average
    return scopes


def _scopes_around(outline: Outline, task: Task, present: set[str]) -> list[Scope]:
    """The scopes that hold a task, widest first, each still without tasks."""
    around = []
    if family := outline.family:
        around.append(Scope(family.name, "family", {}, whole=present >= set(family.members)))
    around.append(Scope(outline.name, "benchmark", {}))
    around += [Scope(f"{outline.name}/{group}", "group", {}) for group in task.groups]
    own = Scope(outline.task_scope(task.name), "task", {})
    aliases = [replace(own, name=f"{outline.name}/{a}", tasks={}, alias=True) for a in task.aliases]
    return [*around, own, *aliases]


def find_scopes(pattern: str, scopes: Mapping[str, Scope]) -> list[Scope]:
    """The scopes that a name or a glob means."""
    if pattern in scopes:
        return [scopes[pattern]]
    if found := [scope for name, scope in scopes.items() if fnmatchcase(name, pattern)]:
        return found
    raise unknown_scope(pattern, scopes)


def unknown_scope(name: str, scopes: Iterable[str]) -> UsageError:
    # A task's name without its benchmark is a likelier slip than a misspelling.
    whole = [each for each in scopes if each.endswith(f"/{name}")]
    return unknown("scope", name, whole or scopes)
