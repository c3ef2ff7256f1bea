"""Turning marked tests into one test for each item."""

import inspect
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import pytest

from pytest_edueval.benchmarks import built_in
from pytest_edueval.core.benchmark import Benchmark, outline_of, samples_of
from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.garbage import CollectorPause
from pytest_edueval.core.items import Item
from pytest_edueval.core.outline import scopes_of
from pytest_edueval.core.solving import check_solver
from pytest_edueval.plugin import compat
from pytest_edueval.plugin.generated import GeneratedModule
from pytest_edueval.plugin.preselect import Preselector
from pytest_edueval.plugin.state import TEST
from pytest_edueval.running.assertions import Assertions, read_assertions
from pytest_edueval.running.options import Options
from pytest_edueval.running.suites import ItemTest, Suite, may_be_selected

_NOTHING = Item(id="none", question="")
_NO_JUDGE = pytest.mark.skip(reason="this task needs a judge: name one with --edueval-judge")


class Collector:
    """Gathers a session's suites. `Discovery` makes it at the first marked test.

    For each marked function, pytest's hooks call `parametrize` and then `adopt`. After collection,
    `check` raises the first usage error, which would have been a traceback if raised before.
    """

    def __init__(self, options: Options) -> None:
        self.garbage = CollectorPause()
        self.suites: dict[str, Suite] = {}
        self.undeclared: set[str] = set()
        """The benchmarks that the selection ruled out by name, before they declared any task."""
        self.notes: list[str] = []
        self._options = options
        self._problems: list[UsageError] = []
        self._tests: dict[int, ItemTest] = {}  # by the identity of the parameter, until adopted

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        """Give a marked function the items of its benchmarks."""
        tests: list[ItemTest] = []
        try:
            tests = list(self._load(metafunc))
        except UsageError as problem:
            self._problems.append(problem)
        if "item" not in metafunc.fixturenames:
            return
        self._tests = {id(test.case.item): test for test in tests}
        # With no parameters at all, pytest would make a skipped test. This one is dropped.
        items = [test.case.item for test in tests] or [_NOTHING]
        metafunc.parametrize("item", items, ids=[test.name for test in tests] or None)

    def adopt(self, nodes: list[Any]) -> list[Any]:
        """Tie the nodes that pytest made for a function to their items."""
        kept, seen = [], set()
        for node in nodes:
            item = node.callspec.params.get("item") if hasattr(node, "callspec") else None
            if test := self._tests.get(id(item)):
                if id(item) in seen:
                    self._problems.append(_parametrized_twice(node.originalname))
                    return []
                seen.add(id(item))
                node.stash[TEST] = test
                node.extra_keyword_matches.update(test.keywords)
                if test.task.needs_judge and not self._options.judge:
                    node.add_marker(_NO_JUDGE)
            if item is not _NOTHING:
                kept.append(node)
        self._tests = {}
        compat.share_location([node for node in kept if TEST in node.stash])
        return kept

    def check(self, nodes: Sequence[pytest.Item]) -> None:
        """Raise `UsageError` for the first problem of collection."""
        if self._problems:
            raise self._problems[0]
        for node in nodes:
            # The marker has no effect on a unittest method, or when a hook adds it too late.
            if TEST not in node.stash and node.get_closest_marker("evaluate"):
                raise UsageError(
                    f"{node.nodeid} is marked evaluate, but pytest cannot parametrize it. Put the "
                    "marker on a plain test function, or on a method of a plain class."
                )

    def _load(self, metafunc: pytest.Metafunc) -> Iterator[ItemTest]:
        definition = metafunc.definition
        generated = definition.getparent(GeneratedModule)
        benchmarks = generated.benchmarks() if generated else _marked_benchmarks(definition)
        assertions = Assertions() if generated else self._read_test(metafunc, benchmarks)
        by_name = Preselector(definition, self._known_names())
        suites = []
        for benchmark in benchmarks:
            if not generated and self._is_ruled_out(benchmark, definition, by_name):
                self.undeclared.add(benchmark.name)
                continue
            if "attempt" in metafunc.fixturenames:
                check_solver(benchmark)
            suites.append(self._add_suite(definition.nodeid, benchmark, assertions))
        wanted = Preselector(definition, self._known_names())
        for suite in suites if wanted.wants_function() else ():
            numbered = suite.benchmark.numbered and samples_of(suite.benchmark) == 1
            for test in suite.tests(partial(wanted.wants_task, numbered=numbered)):
                if test.problem and wanted.names_item_of(suite.outline.task_scope(test.task.name)):
                    raise UsageError(test.problem)
                yield test

    def _is_ruled_out(
        self, benchmark: Benchmark, definition: pytest.Item, by_name: Preselector
    ) -> bool:
        """Whether its name alone shows that it will not run, so that it need not be declared."""
        name = benchmark.name
        selectable = may_be_selected(name, self._options)
        if any(mark.kwargs.get("when_named") for mark in definition.iter_markers("evaluate")):
            selected = selectable and bool(self._options.select)
            if not (selected or by_name.names_benchmark(name)):
                return True
        return benchmark.declares_lazily and not (selectable and by_name.wants_benchmark(name))

    def _add_suite(self, nodeid: str, benchmark: Benchmark, assertions: Assertions) -> Suite:
        name = benchmark.name
        if other := self.suites.get(name):
            raise UsageError(
                f"{other.test_name} and {nodeid} both evaluate {name!r}. Give one "
                f"benchmark another name, as in name='{name}-2'."
            )
        self.suites[name] = Suite(nodeid, benchmark, assertions, self._options)
        return self.suites[name]

    def _read_test(self, metafunc: pytest.Metafunc, benchmarks: Sequence[Benchmark]) -> Assertions:
        definition, name = metafunc.definition, metafunc.definition.nodeid
        if "item" not in metafunc.fixturenames:
            raise UsageError(f"{name} is marked evaluate, so it must take `item` or `attempt`.")
        self._check_item_fixture(metafunc)
        helpers: dict[str, Any] = {"self": metafunc.cls}
        for fixture in set(metafunc.fixturenames) - {"item", "attempt", "record"}:
            for found in compat.fixture_definitions(definition, fixture):
                helpers[fixture] = found.func
        records = "record" in metafunc.fixturenames or all(b.scores_itself for b in benchmarks)
        assertions = read_assertions(name, metafunc.function, helpers, records=records)
        for mark in definition.iter_markers("evaluate"):
            if mark.kwargs.get("graded") is not None:
                assertions = replace(assertions, only_grades=bool(mark.kwargs["graded"]))
        kept = assertions.has_own_assert and compat.rewrites_assertions(
            inspect.unwrap(metafunc.function)
        )
        if sys.flags.optimize and not (kept or assertions.only_grades):
            raise UsageError(
                f"python -O strips the assertions that {name} relies on, so every item would count "
                "as right. Run without -O and PYTHONOPTIMIZE."
            )
        if assertions.uses_xfail and metafunc.config.getoption("runxfail", False):
            raise UsageError(
                f"--runxfail turns off the pytest.xfail() that {name} relies on, so every item "
                "would count as right."
            )
        return assertions

    def _check_item_fixture(self, metafunc: pytest.Metafunc) -> None:
        """Items are solved before their tests start, so no fixture can change them."""
        *overridden, fixture = compat.visible_fixtures(metafunc.definition, "item")
        if not overridden:
            return
        name, function = metafunc.definition.nodeid, inspect.unwrap(fixture.func)
        in_suite = function.__module__ == metafunc.module.__name__
        if in_suite or "item" in fixture.argnames or "Item" in function.__code__.co_names:
            raise UsageError(
                f"{name} would not get the project's own `item` fixture, since the model answers "
                "items before their tests start. Change items in the benchmark's load(), or give "
                "the fixture another name."
            )
        self.notes.append(f"the project's own `item` fixture does not apply to {name}")

    def _known_names(self) -> list[str]:
        return [*scopes_of(suite.outline for suite in self.suites.values()), *self._built_in_names]

    @cached_property
    def _built_in_names(self) -> list[str]:
        return list(scopes_of(map(outline_of, built_in())))


def _marked_benchmarks(definition: pytest.Item) -> list[Benchmark]:
    marks = list(definition.iter_markers("evaluate"))
    benchmarks = [benchmark for mark in marks for benchmark in mark.args]
    stray = any(mark.kwargs.keys() - {"graded", "when_named"} for mark in marks)
    if stray or not benchmarks or not all(isinstance(each, Benchmark) for each in benchmarks):
        raise UsageError(
            f"{definition.nodeid}: the marker takes benchmark objects, as in "
            "evaluate(mmlu(shots=5))."
        )
    return benchmarks


def _parametrized_twice(function: str) -> UsageError:
    return UsageError(
        f"{function} is parametrized twice over, so it would score each item several times. "
        "Give evaluate() one benchmark for each variant, each with its own name."
    )
