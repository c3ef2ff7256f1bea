"""Turning marked tests into one test for each item."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import pytest

from pytest_edueval.benchmarks import built_in, questions
from pytest_edueval.core.benchmark import Benchmark, configure, outline_of, samples_of
from pytest_edueval.core.errors import DataError, DataUnavailable, EduevalError, UsageError
from pytest_edueval.core.items import Item
from pytest_edueval.core.metrics import ACCURACY, NO_ANSWER, over_samples
from pytest_edueval.core.outline import Outline, Task, scopes_of
from pytest_edueval.core.records import Key
from pytest_edueval.core.settings import Given
from pytest_edueval.core.solving import Case, check_solver
from pytest_edueval.data.paths import missing_path
from pytest_edueval.plugin.configuration import Configuration
from pytest_edueval.plugin.preselect import Preselector
from pytest_edueval.plugin.question_files import QuestionFile
from pytest_edueval.plugin.shortcuts import share_location
from pytest_edueval.plugin.suite import Suite
from pytest_edueval.plugin.suite_checks import check_suite, code_fingerprint

_NOTHING = Item(id="none", question="")
_NO_JUDGE = pytest.mark.skip(reason="this task needs a judge: name one with --edueval-judge")


@dataclass(frozen=True, slots=True)
class Test:
    """One test of a benchmark. With a `problem`, it stands for a task that could not be loaded."""

    case: Case
    task: Task
    keywords: frozenset[str]
    problem: EduevalError | None = None


TEST = pytest.StashKey[Test]()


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

    def configure(self, benchmark: Benchmark, *, collected: bool = True) -> Benchmark:
        """`*` is for the collected benchmarks only."""
        layers = [
            {
                name: {key: Given(value, layer.base, layer.typed) for key, value in values.items()}
                for name, values in layer.values.get("set", {}).items()
                if collected or name != "*"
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

    def refuse_strays(self, nodes: Sequence[pytest.Item]) -> None:
        """The marker has no effect on a unittest method, or when a hook adds it too late."""
        for node in nodes:
            if TEST not in node.stash and node.get_closest_marker("evaluate"):
                raise UsageError(
                    f"{node.nodeid} is marked evaluate, but pytest cannot parametrize it. Put the "
                    "marker on a plain test function, or on a method of a plain class."
                )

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
                if test.task.needs_judge and not self._configuration.get("judge"):
                    node.add_marker(_NO_JUDGE)
            if item is not _NOTHING:
                kept.append(node)
        self._tests = {}
        share_location([node for node in kept if TEST in node.stash])
        return kept

    @cached_property
    def _built_in(self) -> list[Outline]:
        return [outline_of(benchmark) for benchmark in built_in()]

    def _register(self, metafunc: pytest.Metafunc) -> list[Suite]:
        nodeid = metafunc.definition.nodeid
        marks = list(metafunc.definition.iter_markers("evaluate"))
        file = metafunc.definition.getparent(QuestionFile)
        benchmarks = [questions(file.path)] if file else [b for mark in marks for b in mark.args]
        if any(mark.kwargs for mark in marks) or not (
            benchmarks and all(isinstance(benchmark, Benchmark) for benchmark in benchmarks)
        ):
            raise UsageError(
                f"{nodeid}: the marker takes benchmark objects, as in evaluate(mmlu(shots=5))."
            )
        only_grades = not file and check_suite(metafunc)
        suites = []
        for benchmark in map(self.configure, benchmarks):
            if other := self.suites.get(benchmark.name):
                raise UsageError(
                    f"{other.nodeid} and {nodeid} both evaluate {benchmark.name!r}. Give one "
                    f"benchmark another name, as in name='{benchmark.name}-2'."
                )
            if "attempt" in metafunc.fixturenames:
                check_solver(benchmark)
            outline = replace(
                outline_of(benchmark, self.data), test=code_fingerprint(metafunc.function)
            )
            outline = _graded(outline) if only_grades else outline
            is_built_in = type(benchmark) in map(type, built_in())
            published = outline_of(benchmark).size if is_built_in and self.data else None
            suites.append(Suite(nodeid, benchmark, outline, published))
            self.suites[benchmark.name] = suites[-1]
        return suites

    def _load(self, suite: Suite, wanted: Preselector) -> Iterator[tuple[str, Test]]:
        benchmark, outline = suite.benchmark, suite.outline
        scopes, samples = scopes_of([outline]), samples_of(benchmark)
        for task in outline.tasks:
            scope = outline.task_scope(task.name)
            names = [name for name in scopes if (outline.name, task.name) in scopes[name].tasks]
            keywords = frozenset(f"{name}/" for name in names)
            if task.size == 0 or not self._is_selected(names):
                continue
            if not wanted.wants_task(scope, keywords, numbered=benchmark.numbered and samples == 1):
                continue
            try:
                items = suite.load(task, self.data)
            except (DataError, DataUnavailable, OSError) as error:
                problem = error if isinstance(error, EduevalError) else DataUnavailable(error)
                if wanted.names_item_of(scope):
                    raise UsageError(problem) from None
                stand_in = Item(id=f"{task.name}-unavailable", question="", task=task.name)
                case = Case(Key(outline.name, task.name, stand_in.id), benchmark, stand_in)
                yield f"{scope}/unavailable", Test(case, task, keywords, problem)
                continue
            for item, sample in product(items, range(samples)):
                name = f"{scope}/{item.id.removeprefix(f'{task.name}-')}"
                name += f":{sample}" if samples > 1 else ""
                key = Key(outline.name, task.name, item.id, sample)
                case = Case(key, benchmark, copy(item) if sample else item)
                yield name, Test(case, task, keywords if name.isascii() else keywords | {name})
        suite.check_ids()

    def _is_selected(self, scopes: Sequence[str]) -> bool:
        patterns = self._configuration.get("select")
        return not patterns or any(
            scope == pattern or fnmatchcase(scope, pattern)
            for scope in scopes
            for pattern in patterns
        )


def _graded(outline: Outline) -> Outline:
    ungraded = (ACCURACY, *over_samples(outline.settings.get("samples", 1)))

    def without_accuracy(task: Task) -> Task:
        metrics = tuple(metric for metric in task.metrics if metric not in ungraded)
        return replace(task, metrics=metrics or (NO_ANSWER,))

    return replace(outline, tasks=tuple(map(without_accuracy, outline.tasks)))
