"""Suites that have no Python file: a question file, and the benchmarks that options name."""

from collections.abc import Callable
from types import ModuleType

import pytest

from pytest_edueval.benchmarks import _questions
from pytest_edueval.core.benchmark import Benchmark
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.plugin.compat import ModuleWithoutSource
from pytest_edueval.plugin.state import GENERATED, OPTIONS, TEST
from pytest_edueval.running.tasks import benchmarks_of, grade

Record = Callable[..., None]


class GeneratedModule(ModuleWithoutSource):
    """A module with one marked test, called `test`."""

    def benchmarks(self) -> list[Benchmark]:
        """What its test evaluates."""
        raise NotImplementedError

    def funcnamefilter(self, name: str) -> bool:
        return name == "test"  # whatever the project's python_functions says

    def _module_with(self, test: Callable[..., None]) -> ModuleType:
        module = ModuleType(self.name)
        vars(module).update(__file__=str(self.path), test=pytest.mark.evaluate(test))
        return module


class QuestionFile(GeneratedModule):
    """A file of questions."""

    def benchmarks(self) -> list[Benchmark]:
        return [_questions.questions(self.path)]

    def build(self) -> ModuleType:
        def test(item: Item, attempt: Attempt, record: Record) -> None:
            _questions.grade(item, attempt, record)

        return self._module_with(test)


class OptionsModule(GeneratedModule):
    """The benchmarks of `--edueval-task` and `--edueval-text`."""

    @classmethod
    def of(cls, session: pytest.Session) -> "OptionsModule":
        """Its path is the root folder, which `--lf` never leaves out as a file without failures."""
        return cls.from_parent(session, path=session.path, name=GENERATED, nodeid=GENERATED)

    def benchmarks(self) -> list[Benchmark]:
        return benchmarks_of(self.config.stash[OPTIONS])

    def build(self) -> ModuleType:
        def test(
            item: Item, attempt: Attempt, record: Record, request: pytest.FixtureRequest
        ) -> None:
            grade(request.node.stash[TEST].case.benchmark, item, attempt, record)

        return self._module_with(test)
