import sys

from tests.support.project import MMLU, REPLAY, SAMPLE

SPY = """
import sys

def pytest_unconfigure():
    print("loaded:", *sorted({name.partition(".")[0] for name in sys.modules}))
"""


def modules_loaded(project, *arguments):
    project.write("conftest.py", SPY)
    result = project.pytester.run(sys.executable, "-m", "pytest", *arguments)
    assert result.ret == 0
    return set(result.outlines[-1].split()), result


def test_a_run_without_benchmarks_loads_prints_and_writes_nothing(project, monkeypatch):
    project.write("test_plain.py", "def test_it(): assert True")
    modules, result = modules_loaded(project, "test_plain.py")
    monkeypatch.setenv("PYTEST_PLUGINS", "xdist.plugin")
    modules -= modules_loaded(project, "test_plain.py")[0]
    assert "pytest_edueval" in modules
    assert not modules & {"pydantic", "numpy", "rich", "scipy", "torch", "asyncio", "sqlite3"}
    assert "edueval" not in "".join(result.outlines[:-1])
    assert not (project.path / ".edueval").exists()


def test_collection_imports_nothing_heavy(project, tiny_checkpoint):
    model = f"--edueval-model={tiny_checkpoint}"
    modules, _ = modules_loaded(project, "suites", SAMPLE, model, "--collect-only")
    assert not modules & {"torch", "transformers", "scipy", "nltk"}


def test_a_replayed_run_needs_no_numpy(project):
    assert "numpy" not in modules_loaded(project, MMLU, SAMPLE, REPLAY)[0]


def test_a_fully_cached_run_imports_no_torch(project, tiny_checkpoint):
    arguments = [MMLU, SAMPLE, f"--edueval-model={tiny_checkpoint}", "-k", "astronomy"]
    project.run(*arguments)
    modules, result = modules_loaded(project, *arguments)
    assert "8 answers came from the cache" in result.outlines
    assert not modules & {"torch", "transformers"}
