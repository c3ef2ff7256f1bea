"""The base class of every benchmark."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, cast

from pydantic import BeforeValidator, Field

from pytest_edueval.core.errors import DataError, UsageError
from pytest_edueval.core.hashing import fingerprint, fingerprint_file, plain
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.metrics import ACCURACY, Average, Metric, over_samples
from pytest_edueval.core.model import Model
from pytest_edueval.core.outline import Family, Outline
from pytest_edueval.core.outline import Task as Task
from pytest_edueval.core.requests import Sampling
from pytest_edueval.core.settings import Given, Settings, convert

GENERATION_SETTINGS = frozenset(
    {"max_tokens", "temperature", "top_p", "repetition_penalty", "stop", "system", "samples"}
)
_StopStrings = Annotated[
    tuple[Annotated[str, Field(min_length=1)], ...],
    BeforeValidator(lambda stop: (stop,) if isinstance(stop, str) else stop),
]
_SubsetSize = Annotated[int, Field(ge=1)] | None


class Benchmark(Settings):
    """Items, and a way to solve one. Annotated attributes are settings that users can change.

    A run applies the user's settings to a copy, calls `declare_tasks`, then `load` for each
    selected task, and then `solve` for many items at once. A setting that is added later voids no
    baseline while it is at its default, so that default must mean what its absence meant.
    """

    name: str
    version: ClassVar[int] = 1
    """Raise it whenever a change to the benchmark can change a score."""
    tasks: ClassVar[Sequence[str | Task]] = ()
    metrics: ClassVar[Sequence[Metric]] = (ACCURACY,)
    numbered: ClassVar[bool] = False
    """Ids are `TASK-NUMBER`, which lets `-k` rule a task out without loading it."""
    facets: ClassVar[Sequence[str]] = ()
    """The names of its breakdowns. Each value in an item's `facets` is a scope."""
    item_files: ClassVar[frozenset[str]] = frozenset()
    """Settings whose files only supply items. A run is compared by those items, not by bytes."""
    family: ClassVar[Family | None] = None
    declares_lazily: ClassVar[bool] = False
    """`declare_tasks` is slow or needs an extra, so a selection may rule it out by name alone."""
    prompts_hold_system: ClassVar[bool] = False
    """`solve` places the system prompt itself."""
    scores_itself: ClassVar[bool] = False
    """Its attempts bring all its scores, so its test need neither assert nor record."""

    max_tokens: Annotated[int, Field(ge=1)] = 256
    temperature: Annotated[float, Field(ge=0)] = 0.0
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    repetition_penalty: Annotated[float, Field(gt=0)] = 1.0
    stop: _StopStrings = ()
    system: str | None = None
    samples: Annotated[int, Field(ge=1, le=4096)] = 1
    # `subset` is no attribute, since users' benchmarks may have their own of that name.
    _subset = cast(int | None, None)
    if TYPE_CHECKING:
        subset: Any = None

    def _apply(self, values: Mapping[str, Any]) -> None:
        if "subset" in values and "subset" not in self._hints():
            value = values["subset"]
            given = value if isinstance(value, Given) else Given(value, Path())
            self._subset = convert(f"{self._owner()} setting subset", _SubsetSize, given)
            values = {key: value for key, value in values.items() if key != "subset"}
        super()._apply(values)

    def settings(self) -> dict[str, Any]:
        """Every setting's value."""
        own = super().settings()
        return own if "subset" in own else {**own, "subset": self._subset}

    def load(self, task: str, data: Path | None) -> Iterable[Item]:
        """The items of one task. `data` is the `--edueval-data` folder, if there is one."""
        raise NotImplementedError(f"{type(self).__name__} needs a load(task, data) method")

    async def solve(self, item: Item, model: Model) -> Attempt:
        """Put one item to the model, and extract its answer."""
        raise NotImplementedError(f"{type(self).__name__} needs a solve(item, model) method")

    def declare_tasks(self, data: Path | None) -> Sequence[str | Task]:
        """Override this when the tasks depend on settings. It must be quick."""
        return self.tasks or (self.name,)

    def declare_averages(self) -> Sequence[Average]:
        """Metrics that are means of other scopes' metrics, such as a published average."""
        return ()

    def idle_settings(self) -> frozenset[str]:
        """The settings that have no effect, given the others. Giving one is a usage error."""
        return frozenset()

    def reader_version(self) -> int:
        """Raise it when replies are read better. An older baseline still pairs, with a note."""
        return 1

    def saved_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """The settings to save and compare, for a benchmark that works some out for itself."""
        return settings

    def loaded_task(self, task: Task) -> Task:
        """A task as it is now that `load` has run, if that shows more than could be declared."""
        return task

    def fingerprint_items(self, items: Sequence[Item]) -> str:
        """A string that changes whenever the data of one task does."""
        return data_fingerprint(items)

    def data_source(self, data: Path | None) -> str | None:
        """Where the loaded items came from, such as a data set's commit. It is never compared."""
        return None

    @cached_property
    def sampling(self) -> Sampling:
        """How its replies are generated, unless a call says otherwise."""
        return Sampling(
            max_tokens=self.max_tokens,
            temperature=self.temperature,
            top_p=self.top_p,
            repetition_penalty=self.repetition_penalty,
            stop=(self.stop,) if isinstance(self.stop, str) else tuple(self.stop),
        )


def configure(benchmark: Benchmark, layers: Sequence[Mapping[str, Mapping[str, Any]]]) -> Benchmark:
    """Apply layers of settings, each by benchmark name or `*`. Later layers win."""
    # A setting that has no effect is refused, unless a later layer gives it one.
    pointless = set(benchmark.given_settings()) & benchmark.idle_settings()
    for layer in layers:
        own = layer.get(benchmark.name, {})
        shared = {k: v for k, v in layer.get("*", {}).items() if k in benchmark.settings()}
        if "name" in {*own, *shared}:
            raise UsageError(f"{benchmark.name}: a name can be given only in the marker.")
        benchmark = benchmark.with_settings({**shared, **own})
        pointless = (pointless | set(own)) & benchmark.idle_settings()
    if pointless:
        used = ", ".join(f"{key}={value}" for key, value in _active_settings(benchmark).items())
        raise UsageError(f"{benchmark.name}.{min(pointless)} would have no effect with {used}.")
    return benchmark


def _active_settings(benchmark: Benchmark) -> dict[str, Any]:
    left_out = benchmark.idle_settings() | benchmark.item_files | {"name"}
    if subset_of(benchmark) is None and "subset" not in benchmark._hints():
        left_out |= {"subset"}
    return {k: _portable(v) for k, v in benchmark.settings().items() if k not in left_out}


def _default_settings(benchmark: Benchmark) -> tuple[str, ...]:
    """The names of the saved settings that have their class's value."""
    kind = type(benchmark)
    return tuple(
        key
        for key, value in _active_settings(benchmark).items()
        if hasattr(kind, key) and _portable(getattr(kind, key)) == value
    )


def _portable(value: Any) -> Any:
    """A setting as it is saved. A file counts by its content, wherever it lies."""
    if isinstance(value, Path) and value.is_file():
        return {"file": value.name, "content": fingerprint_file(value)}
    return plain(value)


def outline_of(benchmark: Benchmark, data: Path | None = None) -> Outline:
    """What a benchmark declares, checked."""
    name = benchmark.name
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name):
        raise UsageError(f"a benchmark's name is ASCII letters, digits, - and _, not {name!r}.")
    declared = benchmark.declare_tasks(data)
    if isinstance(declared, str):
        raise UsageError(f"{name}: tasks must be a list, not the string {declared!r}.")
    tasks = [Task(task) if isinstance(task, str) else task for task in declared]
    names = [task.name for task in tasks] + list({g for task in tasks for g in task.groups})
    if repeated := _repeated([*names, *(alias for task in tasks for alias in task.aliases)]):
        raise UsageError(f"{name} has two tasks or groups called {repeated!r}.")
    tasks = [replace(task, metrics=tuple(task.metrics or benchmark.metrics)) for task in tasks]
    tasks = [with_sample_metrics(task, samples_of(benchmark)) for task in tasks]
    family = benchmark.family
    return Outline(
        name,
        benchmark.version,
        tuple(tasks),
        benchmark.saved_settings(_active_settings(benchmark)),
        family if family and name in family.members else None,
        tuple(benchmark.declare_averages()),
        dict.fromkeys(benchmark.facets, ()),
        defaults=_default_settings(benchmark),
        reader=benchmark.reader_version(),
    )


def with_sample_metrics(task: Task, samples: int) -> Task:
    """A task with `pass_at_K` and `majority_at_K`, unless it has its own of those names."""
    if samples == 1 or task.graded:
        return task
    declared = {metric.name for metric in task.metrics}
    more = (metric for metric in over_samples(samples) if metric.name not in declared)
    return replace(task, metrics=(*task.metrics, *more))


def subset_of(benchmark: Benchmark) -> int | None:
    """The size of the fixed sample that stands for the whole benchmark, if one was asked for."""
    return benchmark._subset


def samples_of(benchmark: Benchmark) -> int:
    """How many times each item is run."""
    return 1 if "samples" in benchmark.idle_settings() else benchmark.samples


def load_items(benchmark: Benchmark, task: str, data: Path | None) -> list[Item]:
    """A task's items, checked."""
    items = list(benchmark.load(task, data))
    for item in items:
        if not isinstance(item, Item) or not isinstance(item.id, str) or not item.id:
            raise DataError(f"{benchmark.name}: load must give Items with a text id, not {item!r}.")
        if stray := [name for name in item.facets if name not in benchmark.facets]:
            raise DataError(f"{benchmark.name}: add {stray[0]!r} to its facets, as items have it.")
    return [item if item.task == task else replace(item, task=task) for item in items]


def data_fingerprint(items: Sequence[Item]) -> str:
    """Of the items that one task runs."""
    # Items often share one large `meta`, such as a task's examples, which is then hashed once.
    metas = {id(item.meta): item.meta for item in items}
    hashes = {identity: fingerprint(meta) if meta else "" for identity, meta in metas.items()}
    return fingerprint([(i.id, i.question, i.options, i.target, hashes[id(i.meta)]) for i in items])


def check_unique_ids(benchmark: str, items: Iterable[Item]) -> None:
    """Raise `DataError` if two items have one id."""
    if repeated := _repeated(item.id for item in items):
        raise DataError(f"{benchmark} has two items with the id {repeated!r}. Ids must be unique.")


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)
