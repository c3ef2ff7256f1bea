from tests.support.project import MMLU, SAMPLE

# The engine's thread creates a logger just as pytest is in the middle of its walk over them.
CONFTEST = """
    import itertools
    import logging

    import pytest
    from pytest_edueval import Engine
    from pytest_edueval.core import background

    numbers = itertools.count()

    async def import_a_library():
        logging.getLogger(f"library{next(numbers)}")

    class Interrupting(logging.Logger):
        def addHandler(self, handler):
            background.wait_for(import_a_library())

    class Importing(Engine):
        async def start(self):
            logger = Interrupting("interrupting")
            logger.propagate = False
            logging.root.manager.loggerDict[logger.name] = logger

        async def score_options(self, request):
            return [-1.0, -2.0, -3.0, -4.0]

    @pytest.fixture(scope="session")
    def edueval_engine():
        return Importing()
"""


def test_an_engine_may_create_loggers_while_pytest_walks_them(project):
    project.write("conftest.py", CONFTEST)
    result = project.pytester.runpytest_subprocess(MMLU, SAMPLE, "-k", "astronomy")
    assert "dictionary changed size" not in result.stdout.str()
    assert result.ret == 0
