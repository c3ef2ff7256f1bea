"""Turning marked tests into one test for each item."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from pytest_edueval.benchmarks import built_in
from pytest_edueval.core.benchmark import (
    Benchmark,
    check_unique_ids,
    configure,
    load_items,
    outline_of,
)
from pytest_edueval.core.errors import DataError, DataUnavailable, EduevalError, UsageError
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.core.items import Item
from pytest_edueval.core.metrics import ACCURACY, NO_ANSWER
from pytest_edueval.core.outline import Outline, Task, scopes_of
from pytest_edueval.core.records import Key
from pytest_edueval.core.settings import Given
from pytest_edueval.core.solving import Case, check_solver
from pytest_edueval.data.paths import missing_path
from pytest_edueval.plugin.configuration import Configuration
from pytest_edueval.plugin.preselect import Preselector
from pytest_edueval.plugin.suite_checks import check_suite

_NOTHING = Item(id="none", question="")


@dataclass(frozen=True, slots=True)
class Test:
    """One test of a benchmark. With a `problem`, it stands for a task that could not be loaded."""

    case: Case
    task: Task
    keywords: frozenset[str]
    problem: EduevalError | None = None


TEST = pytest.StashKey[Test]()


@dataclass
class Suite:
    """A benchmark as one test function evaluates it."""

    nodeid: str
    benchmark: Benchmark
    outline: Outline
    fingerprints: dict[str, str] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)


class Collector:
    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._tests: dict[int, Test] = {}  # by the identity of the parameter, until adopted
        self.suites: dict[str, Suite] = {}
        self.problems: list[UsageError] = []
        """Raised during collection, they would be tracebacks. They are raised after it."""

    @cached_property
    def data(self) -> Path | None:
        folder: Path | None = self._configuration.get("data")
        if folder and not folder.is_dir():
            raise UsageError(f"the data folder {missing_path(folder)}")
        return folder

    def configure(self, benchmark: Benchmark) -> Benchmark:
        layers = [
            {
                name: {key: Given(value, layer.base, layer.typed) for key, value in values.items()}
                for name, values in layer.values.get("set", {}).items()
            }
            for layer in (self._configuration.file, self._configuration.command)
        ]
        return configure(benchmark, layers)

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        found: list[tuple[str, Test]] = []
        try:
            suites = self._register(metafunc)
            known = [*(suite.outline for suite in self.suites.values()), *self._built_in]
            wanted = Preselector(metafunc.definition, scopes_of(known))
            if wanted.wants_function():
                found = [each for suite in suites for each in self._load(suite, wanted)]
        except UsageError as problem:
            self.problems.append(problem)
        if "item" not in metafunc.fixturenames:
            return
        self._tests = {id(test.case.item): test for _, test in found}
        # With no parameters at all, pytest would make a skipped test. This one is dropped.
        items = [test.case.item for _, test in found] or [_NOTHING]
        metafunc.parametrize("item", items, ids=[name for name, _ in found] or None)

    def adopt(self, nodes: list[Any]) -> list[Any]:
        """Tie the nodes that pytest made for a function to their items."""
        kept, seen = [], set()
        for node in nodes:
            item = node.callspec.params.get("item") if hasattr(node, "callspec") else None
            if test := self._tests.get(id(item)):
                if id(item) in seen:
                    self.problems.append(
                        UsageError(
                            f"{node.originalname} is parametrized twice over, so it would score "
                            "each item several times. Give evaluate() one benchmark for each "
                            "variant, each with its own name."
                        )
                    )
                    return []
                seen.add(id(item))
                node.stash[TEST] = test
                node.extra_keyword_matches.update(test.keywords)
            if item is not _NOTHING:
                kept.append(node)
        self._tests = {}
        return kept

    @cached_property
    def _built_in(self) -> list[Outline]:
        return [outline_of(benchmark) for benchmark in built_in()]

    def _register(self, metafunc: pytest.Metafunc) -> list[Suite]:
        nodeid = metafunc.definition.nodeid
        marks = list(metafunc.definition.iter_markers("evaluate"))
        benchmarks = [benchmark for mark in marks for benchmark in mark.args]
        if any(mark.kwargs for mark in marks) or not (
            benchmarks and all(isinstance(benchmark, Benchmark) for benchmark in benchmarks)
        ):
            raise UsageError(
                f"{nodeid}: the marker takes benchmark objects, as in evaluate(mmlu(shots=5))."
            )
        only_grades = check_suite(metafunc)
        suites = []
        for benchmark in map(self.configure, benchmarks):
            if other := self.suites.get(benchmark.name):
                raise UsageError(
                    f"{other.nodeid} and {nodeid} both evaluate {benchmark.name!r}. Give one "
                    f"benchmark another name, as in name='{benchmark.name}-2'."
                )
            if "attempt" in metafunc.fixturenames:
                check_solver(benchmark)
            outline = outline_of(benchmark, self.data)
            suites.append(Suite(nodeid, benchmark, _graded(outline) if only_grades else outline))
            self.suites[benchmark.name] = suites[-1]
        return suites

    def _load(self, suite: Suite, wanted: Preselector) -> Iterator[tuple[str, Test]]:
        benchmark, outline = suite.benchmark, suite.outline
        scopes = scopes_of([outline])
        loaded: list[Item] = []
        for task in outline.tasks:
            scope = outline.task_scope(task.name)
            names = [name for name in scopes if (outline.name, task.name) in scopes[name].tasks]
            keywords = frozenset(f"{name}/" for name in names)
            if task.size == 0 or not self._is_selected(names):
                continue
            if not wanted.wants_task(scope, keywords, numbered=benchmark.numbered):
                continue
            try:
                items = load_items(benchmark, task.name, self.data)
            except (DataError, DataUnavailable, OSError) as error:
                problem = error if isinstance(error, EduevalError) else DataUnavailable(error)
                if wanted.names_item_of(scope):
                    raise UsageError(problem) from None
                stand_in = Item(id=f"{task.name}-unavailable", question="", task=task.name)
                case = Case(Key(outline.name, task.name, stand_in.id), benchmark, stand_in)
                yield f"{scope}/unavailable", Test(case, task, keywords, problem)
                continue
            loaded += items
            suite.sizes[task.name] = len(items)
            suite.fingerprints[task.name] = _fingerprint(items)
            for item in items:
                row = item.id.removeprefix(f"{task.name}-")
                case = Case(Key(outline.name, task.name, item.id), benchmark, item)
                name = f"{scope}/{row}"
                extra = keywords if name.isascii() else keywords | {name}
                yield name, Test(case, task, extra)
        check_unique_ids(outline.name, loaded)

    def _is_selected(self, scopes: Sequence[str]) -> bool:
        patterns = self._configuration.get("select")
        return not patterns or any(
            scope == pattern or fnmatchcase(scope, pattern)
            for scope in scopes
            for pattern in patterns
        )


def _graded(outline: Outline) -> Outline:
    def without_accuracy(task: Task) -> Task:
        metrics = tuple(metric for metric in task.metrics if metric.name != ACCURACY.name)
        return replace(task, metrics=metrics or (NO_ANSWER,))

    return replace(outline, tasks=tuple(map(without_accuracy, outline.tasks)))


def _fingerprint(items: Sequence[Item]) -> str:
    # Items often share one large `meta`, such as a task's examples, which is then hashed once.
    metas: Mapping[int, Any] = {id(item.meta): item.meta for item in items}
    hashes = {identity: fingerprint(meta) if meta else "" for identity, meta in metas.items()}
    return fingerprint(
        [
            (item.id, item.question, item.options, item.target, hashes[id(item.meta)])
            for item in items
        ]
    )
