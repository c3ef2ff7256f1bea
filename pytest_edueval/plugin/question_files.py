"""A file of questions, collected as if it were a suite with one test."""

from collections.abc import Callable
from types import ModuleType

import pytest

from pytest_edueval.benchmarks._questions import grade
from pytest_edueval.core.items import Attempt, Item


class QuestionFile(pytest.Module):
    def _getobj(self) -> ModuleType:
        def test(item: Item, attempt: Attempt, record: Callable[..., None]) -> None:
            grade(item, attempt, record)

        module = ModuleType(self.name)
        vars(module).update(__file__=str(self.path), test=pytest.mark.evaluate(test))
        return module

    def funcnamefilter(self, name: str) -> bool:
        return name == "test"  # whatever the project's python_functions says
