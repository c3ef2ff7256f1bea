"""What the plugin's parts find in pytest's stashes. Every pytest run imports this."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pytest

from pytest_edueval.core.errors import UsageError
from pytest_edueval.running.options import Options

if TYPE_CHECKING:
    from pytest_edueval.core.engine import Engine
    from pytest_edueval.running.grading import Grading
    from pytest_edueval.running.models import Models
    from pytest_edueval.running.suites import ItemTest
    from pytest_edueval.running.verdict import Verdict

# In the configuration's stash.
OPTIONS = pytest.StashKey[Options]()
GIVEN_ENGINE: pytest.StashKey[Engine] = pytest.StashKey()
MODELS: pytest.StashKey[Models] = pytest.StashKey()
VERDICT: pytest.StashKey[Verdict] = pytest.StashKey()
# In a test's stash. The second is there while the test runs.
TEST: pytest.StashKey[ItemTest] = pytest.StashKey()
GRADING: pytest.StashKey[Grading] = pytest.StashKey()

GENERATED = "edueval-tasks"
"""The node id of the module that holds `--edueval-task` and `--edueval-text`."""


@contextmanager
def usage_errors() -> Iterator[None]:
    """Give our usage errors pytest's own exit status."""
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(f"edueval: {error}") from None


def is_dry(config: pytest.Config) -> bool:
    """Whether tests are only listed or set up."""
    switches = ("collectonly", "setuponly", "setupplan")
    return any(config.getoption(name, False) for name in switches)


def is_worker(config: pytest.Config) -> bool:
    """Whether this process is a worker of xdist."""
    return hasattr(config, "workerinput")
