"""Running a model's code, in bubblewrap or without isolation."""

from typing import Literal

from pytest_edueval.core.sandbox import Sandbox
from pytest_edueval.engines.sandbox.bubblewrap import bubblewrap_command
from pytest_edueval.engines.sandbox.running import ProcessSandbox


def open_sandbox(kind: Literal["bubblewrap", "none"]) -> Sandbox:
    """The sandbox that `--edueval-sandbox` names. Raises `UsageError` if it is not installed."""
    return ProcessSandbox(bubblewrap_command() if kind == "bubblewrap" else ())
