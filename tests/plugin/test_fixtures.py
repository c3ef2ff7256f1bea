"""The fixtures of a benchmark's test behave as any of pytest's do."""

import pytest

from pytest_edueval.data.questions import SUFFIXES
from pytest_edueval.plugin.discovery import QUESTION_FILES
from tests.support.project import NUMBERS

_HEAD = NUMBERS.partition("@pytest.mark.evaluate")[0]


def test_other_fixtures_get_the_same_item_and_attempt(project):
    suite = """
@pytest.fixture
def seen(item, attempt, edueval_engine):
    return item, attempt, edueval_engine

@pytest.mark.evaluate(Numbers())
def test_numbers(seen, item, attempt, edueval_engine, request):
    assert all(a is b for a, b in zip(seen, (item, attempt, edueval_engine)))
    assert request.getfixturevalue("attempt") is attempt
    assert request.node.name.endswith(f"/{attempt.answer}]")
"""
    project.script(suite=_HEAD + suite)
    assert set(project.run("test_numbers.py").outcomes.values()) == {"right"}
    assert len(project.asked) == 10


def test_a_project_may_wrap_the_attempt_fixture(project):
    wrapper = """
@pytest.fixture
def attempt(attempt, edueval_engine):
    return Attempt(attempt.answer.strip("*"))
"""
    project.script("return f'*{n}*'", suite=NUMBERS + wrapper)
    assert set(project.run("test_numbers.py").outcomes.values()) == {"right"}


def test_what_a_later_items_solve_prints_is_captured(project):
    body = """
        if n == 5:
            await asyncio.sleep(0.5)
            print("a warning from the engine")
            raise RuntimeError("broken")
        return str(n)
    """
    project.script(body, concurrency=1)
    text = project.run("test_numbers.py", process=True).text
    assert text.index("Captured stdout") < text.index("a warning from the engine\n")


def test_setup_show_lists_the_fixtures_of_every_item(project):
    project.script()
    assert project.run("test_numbers.py", "--setup-show").text.count("SETUP    F attempt") == 10


def test_every_item_has_the_location_that_pytest_would_give_it(project):
    suite = """
class TestGroup:
    @pytest.mark.evaluate(Numbers())
    def test_numbers(self, item, attempt, request):
        assert request.node.location == type(request.node).location.func(request.node)
"""
    project.script(suite=_HEAD + suite)
    assert set(project.run("test_numbers.py").outcomes.values()) == {"right"}


@pytest.mark.parametrize("workers", ["0", "2"])
def test_an_ordinary_tests_assertion_is_still_explained(project, workers):
    ordinary = "\ndef test_lists():\n    assert [1, 2] == [1, 3]\n"
    project.script("return 'no'", suite=NUMBERS + ordinary)
    assert "At index 1 diff: 2 != 3" in project.run("test_numbers.py", "-n", workers).text


def test_the_entry_point_knows_every_kind_of_question_file():
    assert set(QUESTION_FILES) >= set(SUFFIXES)
