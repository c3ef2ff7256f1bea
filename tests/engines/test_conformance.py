import pytest

from pytest_edueval import hf
from pytest_edueval.conformance import EngineConformance
from pytest_edueval.core import background
from tests.support.project import NUMBERS

ECHO = """
from pytest_edueval import Engine

class Echo(Engine):
    def __init__(self, name, times=1):
        self.times = times

    async def generate(self, request):
        return str(request.prompt) * self.times
"""


class TestHf(EngineConformance):
    @pytest.fixture
    def engine(self, tiny_checkpoint):
        yield (engine := hf(tiny_checkpoint))
        background.wait_for(engine.close())


def test_it_catches_an_engine_that_ignores_its_settings(project):
    suite = """
        import pytest
        from echo import Echo
        from pytest_edueval.conformance import EngineConformance

        class TestEcho(EngineConformance):
            scores_options = False

            @pytest.fixture
            def engine(self):
                return Echo("x")
    """
    project.write("echo.py", ECHO)
    project.write("test_echo.py", suite)
    verdicts = project.run("test_echo.py").junit
    assert verdicts["test_a_seed_decides_a_sample"] == "failure"
    assert verdicts["test_what_it_cannot_do_stops_the_run"] == "passed"


def test_another_package_adds_an_engine_through_an_entry_point(project):
    project.write("site/echo.py", ECHO)
    project.write("site/echo-1.dist-info/METADATA", "Name: echo\nVersion: 1\n")
    project.write(
        "site/echo-1.dist-info/entry_points.txt", "[pytest_edueval.engines]\necho = echo:Echo"
    )
    project.write("test_numbers.py", NUMBERS)
    project.pytester.syspathinsert("site")
    run = ["test_numbers.py", "--edueval-model=echo:any"]
    assert project.run(*run, "--edueval-model-arg=times=2").items["3"]["output"] == "33"
    assert (
        "unexpected keyword argument 'tims'" in project.run(*run, "--edueval-model-arg=tims=2").text
    )
