"""The benchmarks that tests evaluate, and the items that loading them gives."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product

from pytest_edueval.benchmarks import built_in
from pytest_edueval.core.benchmark import (
    Benchmark,
    check_unique_ids,
    configure,
    load_items,
    outline_of,
    samples_of,
    subset_of,
    with_sample_metrics,
)
from pytest_edueval.core.errors import (
    DataError,
    DataUnavailable,
    DataWarning,
    EduevalError,
    UsageError,
    some,
)
from pytest_edueval.core.items import Item
from pytest_edueval.core.metrics import ACCURACY, NO_ANSWER, over_samples
from pytest_edueval.core.outline import Outline, Task, scopes_of
from pytest_edueval.core.records import Key
from pytest_edueval.core.sampling import sample_items
from pytest_edueval.core.solving import Case
from pytest_edueval.data.paths import missing_path
from pytest_edueval.running.assertions import Assertions
from pytest_edueval.running.options import Options

# A subset is a part of the benchmark's definition, so --edueval-seed does not move it.
_SUBSET_SEED = 0

TaskFilter = Callable[[str, frozenset[str]], bool]
"""Whether any item of a task could be selected, given the task's scope and keywords."""


@dataclass(frozen=True, slots=True)
class ItemTest:
    """One test of a benchmark. With a `problem`, it stands for a task that could not be loaded."""

    name: str
    case: Case
    task: Task
    keywords: frozenset[str]
    assertions: Assertions
    problem: EduevalError | None = None


class Suite:
    """A benchmark as one test function evaluates it.

    Collection makes one for each benchmark of a marked test, and calls `tests` once. After that,
    `loaded_outline`, `fingerprints` and `notes` tell what the data held.
    """

    def __init__(
        self, test_name: str, benchmark: Benchmark, assertions: Assertions, options: Options
    ) -> None:
        if options.data and not options.data.is_dir():
            raise UsageError(f"the data folder {missing_path(options.data)}")
        self.test_name = test_name
        self.benchmark = configure(benchmark, options.set)
        self._assertions = assertions
        outline = outline_of(self.benchmark, options.data)
        tasks = tuple(map(self._as_tested, outline.tasks))
        self.outline = replace(
            outline, tasks=tasks, test=assertions.fingerprint, helpers=assertions.helpers
        )
        """As declared. `loaded_outline` adds what the data says."""
        self.fingerprints: dict[str, str] = {}
        self._options = options
        self._loaded_tasks: dict[str, Task] = {}
        self._items: dict[str, list[Item]] = {}
        self._outside_subset: Counter[str] = Counter()
        self._left_out: dict[str, str] = {}
        self._warnings: dict[str, None] = {}

    def tests(self, wanted: TaskFilter = lambda scope, keywords: True) -> Iterator[ItemTest]:
        """Load the tasks that are selected and wanted, and give a test for each item's sample."""
        outline = self.outline
        scopes = defaultdict(list)
        for scope in scopes_of([outline]).values():
            for _, task_name in scope.tasks:
                scopes[task_name].append(scope.name)
        for task in outline.tasks:
            keywords = frozenset(f"{name}/" for name in scopes[task.name])
            selected = task.size != 0 and self._is_selected(scopes[task.name])
            if selected and wanted(outline.task_scope(task.name), keywords):
                yield from self._tests_of(task, keywords)
        check_unique_ids(outline.name, (i for items in self._items.values() for i in items))

    @property
    def fully_loaded(self) -> bool:
        """Whether every task was loaded."""
        return all(task.name in self._items or task.size == 0 for task in self.outline.tasks)

    @property
    def empty_tasks(self) -> set[tuple[str, str]]:
        """Those that were loaded, and gave no items."""
        return {(self.outline.name, task) for task, items in self._items.items() if not items}

    def loaded_outline(self) -> Outline:
        """The outline, with the sizes and the breakdowns that the data has."""
        values: dict[str, set[str]] = defaultdict(set)
        for item in (item for items in self._items.values() for item in items if item.facets):
            for facet, value in item.facet_values():
                values[facet].add(value)
        tasks = tuple(
            replace(self._loaded_tasks.get(task.name, task), size=self._size(task))
            for task in self.outline.tasks
        )
        facets = {facet: tuple(sorted(values[facet])) for facet in self.outline.facets}
        source = self.benchmark.data_source(self._options.data) if self._items else None
        return replace(
            self.outline, tasks=tasks, facets=facets, left_out=self._left_out, source=source
        )

    def notes(self) -> list[str]:
        """What a reader of the scores should know of the data."""
        outline, notes = self.outline, list(self._warnings)
        if self._options.data and type(self.benchmark) in map(type, built_in()):
            size, published = outline.size, outline_of(self.benchmark).size
            if size is not None and published and size < published:
                notes.append(
                    f"the data folder has only {size:,} of {outline.name}'s {published:,} items"
                )
        rows = {task: len(kept) + self._outside_subset[task] for task, kept in self._items.items()}
        odd = [
            f"{outline.task_scope(task.name)} has {rows[task.name]:,} of {task.size:,}"
            for task in outline.tasks
            if task.name in rows and task.size not in (None, rows[task.name])
        ]
        if odd:
            notes.append(f"the data has not the expected rows: {some(odd)}")
        if self._left_out:
            named = (
                f"{some([i for i, why in self._left_out.items() if why == reason])} ({reason})"
                for reason in dict.fromkeys(self._left_out.values())
            )
            notes.append(f"left out of {outline.name}: {'; '.join(named)}")
        if outline.settings.get("samples", 1) > 1 and outline.settings.get("temperature") == 0:
            notes.append(f"{outline.name} takes its samples at temperature 0, where they agree")
        return notes

    def _as_tested(self, task: Task) -> Task:
        """A test that only grades gives no metric that follows from right and wrong."""
        if not self._assertions.only_grades:
            return task
        of_outcomes = (ACCURACY, *over_samples(samples_of(self.benchmark)))
        metrics = tuple(metric for metric in task.metrics if metric not in of_outcomes)
        return replace(task, metrics=metrics or (NO_ANSWER,))

    def _size(self, task: Task) -> int | None:
        if task.name not in self._items:
            return task.size
        # A file that has lost rows is a part of its task, and gates should say so.
        declared = (task.size or 0) - self._outside_subset[task.name]
        return max(len(self._items[task.name]), declared)

    def _is_selected(self, scopes: Sequence[str]) -> bool:
        patterns = [pattern.value for pattern in self._options.select]
        return not patterns or any(
            scope == pattern or fnmatchcase(scope, pattern)
            for scope in scopes
            for pattern in patterns
        )

    def _tests_of(self, task: Task, keywords: frozenset[str]) -> Iterator[ItemTest]:
        benchmark, scope = self.benchmark, self.outline.task_scope(task.name)
        try:
            items = self._items_of(task)
        except (DataError, DataUnavailable, OSError) as error:
            problem = error if isinstance(error, EduevalError) else DataUnavailable(error)
            stand_in = Item(id=f"{task.name}-unavailable", question="", task=task.name)
            case = Case(Key(benchmark.name, task.name, stand_in.id), benchmark, stand_in)
            yield ItemTest(f"{scope}/unavailable", case, task, keywords, self._assertions, problem)
            return
        samples = samples_of(benchmark)
        task = self._as_tested(with_sample_metrics(benchmark.loaded_task(task), samples))
        self._loaded_tasks[task.name] = task
        for item, sample in product(items, range(samples)):
            name = f"{scope}/{item.id.removeprefix(f'{task.name}-')}"
            name += f":{sample}" if samples > 1 else ""
            key = Key(benchmark.name, task.name, item.id, sample)
            case = Case(key, benchmark, copy(item) if sample else item)
            # pytest escapes an id that is not ASCII, and -k would then not find it.
            own = keywords if name.isascii() else keywords | {name}
            yield ItemTest(name, case, task, own, self._assertions)

    def _items_of(self, task: Task) -> list[Item]:
        subset = subset_of(self.benchmark)
        if subset is None:
            self._items[task.name] = self._load(task)
        elif not self._items:
            self._load_subset(subset)
        return self._items[task.name]

    def _load_subset(self, size: int) -> None:
        """All tasks are loaded, so that what is selected has no effect on the sample."""
        loaded = {task.name: self._load(task) for task in self.outline.tasks if task.size != 0}
        name = self.outline.name
        keys = (Key(name, task, item.id) for task, items in loaded.items() for item in items)
        chosen = sample_items(keys, size, _SUBSET_SEED)
        for task, items in loaded.items():
            self._items[task] = [item for item in items if Key(name, task, item.id) in chosen]
            self._outside_subset[task] = len(items) - len(self._items[task])

    def _load(self, task: Task) -> list[Item]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DataWarning)
            items = load_items(self.benchmark, task.name, self._options.data)
        for each in caught:
            if issubclass(each.category, DataWarning):
                self._warnings[str(each.message).rstrip(".")] = None
            else:
                warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
        self._left_out |= {item.id: item.left_out for item in items if item.left_out}
        kept = [item for item in items if not item.left_out]
        self.fingerprints[task.name] = self.benchmark.fingerprint_items(kept)
        return kept


def may_be_selected(name: str, options: Options) -> bool:
    """Whether `select` could take any task of the benchmark with this name."""
    heads = [pattern.value.partition("/")[0] for pattern in options.select]
    return not heads or any(head.startswith("*") or fnmatchcase(name, head) for head in heads)
