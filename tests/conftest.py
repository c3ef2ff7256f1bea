import os
import shutil
import sys
from pathlib import Path

import pytest
from _pytest.pytester import SysModulesSnapshot
from hypothesis import settings

from tests.support.project import ROOT, Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# pytester moves HOME, and the Hub's cache should stay where it is.
os.environ.setdefault("HF_HOME", str(Path("~/.cache/huggingface").expanduser()))


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test sees another's downloads or caches, or the developer's."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("EDUEVAL_HOME", str(home))
    monkeypatch.setenv("EDUEVAL_GITHUB_URL", "http://127.0.0.1:9")  # nothing listens there
    for name in ("PYTEST_XDIST_WORKER", "PYTEST_XDIST_WORKER_COUNT", "GITHUB_STEP_SUMMARY"):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("EDUEVAL_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set EDUEVAL_TEST_DATA to a folder with the real benchmarks")
    return (ROOT / folder).resolve()


def forget_modules(folder):
    """After a run, pytester would forget libraries too, and NumPy cannot be imported twice."""
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(folder)):
            del sys.modules[name]


@pytest.fixture
def project(monkeypatch, pytester):
    """A user's project, with the suites and the sample data."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_edueval.plugin.entry,xdist.plugin")
    monkeypatch.setattr(
        SysModulesSnapshot, "restore", lambda _: forget_modules(pytester.path.parent)
    )
    for part in ("suites", "fixtures"):
        shutil.copytree(ROOT / part, pytester.path / part, ignore=shutil.ignore_patterns("__py*"))
    return Project(pytester)


@pytest.fixture(scope="session")
def tiny_checkpoint(tmp_path_factory):
    """A folder with a random two-layer Llama. Copy it before changing it."""
    from tests.support.models import save_checkpoint

    return save_checkpoint(tmp_path_factory.mktemp("checkpoints") / "tiny")
