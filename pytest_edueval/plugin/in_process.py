"""`run()`: a pytest run from within a program, such as a training loop."""

import gc
import os
import random
import sys
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import UsageError
from pytest_edueval.plugin.state import GIVEN_ENGINE, VERDICT
from pytest_edueval.results.gates import GateResult
from pytest_edueval.results.scores import ScopeScores
from pytest_edueval.running.verdict import Verdict


@dataclass(frozen=True)
class RunResult:
    exit_code: int
    scores: Mapping[str, ScopeScores]
    """By scope: `scores["mmlu"]["accuracy"].value`."""
    gates: tuple[GateResult, ...]
    folder: Path | None

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    def __bool__(self) -> bool:
        """So that `assert run(...)` cannot pass by accident."""
        return self.passed


def run(*pytest_args: str | os.PathLike[str], engine: Engine | None = None) -> RunResult:
    """Run pytest in this process. `engine` takes the place of the configured model.

    A failed gate is in the result. A run that scored nothing raises `UsageError`.
    """
    if engine is not None and not isinstance(engine, Engine):
        raise UsageError(f"engine must be an Engine, such as hf(model, tokenizer), not {engine!r}.")
    plugin = _Plugin(engine)
    with _undisturbed():
        code = int(pytest.main([os.fspath(each) for each in pytest_args], plugins=[plugin]))
    if plugin.interrupted:
        raise KeyboardInterrupt
    verdict = plugin.verdict
    if verdict is None:
        cause = plugin.refusal or f"pytest exited with {code}, for the reason that it printed."
        raise UsageError(f"no benchmark ran: {cause}")
    return RunResult(code, verdict.results.scores, verdict.results.gates, verdict.folder)


class _Plugin:
    """Hands one call of pytest its engine, and keeps what came of it."""

    def __init__(self, engine: Engine | None) -> None:
        self._engine = engine
        self.verdict: Verdict | None = None
        self.refusal = ""
        self.interrupted = False

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.verdict = session.config.stash.get(VERDICT, None)

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, Any]:
        try:
            if self._engine:
                if config.getoption("numprocesses", None) or config.getoption("tx", None):
                    raise pytest.UsageError("an engine in memory cannot reach workers: pass -n0.")
                config.stash[GIVEN_ENGINE] = self._engine
            return (yield)
        except pytest.UsageError as error:
            self.refusal = str(error).removeprefix("edueval: ")
            raise

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.interrupted = excinfo.type is KeyboardInterrupt  # pytest's own stops are subclasses


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Put back what tests and other plugins may change, and a training run depends on."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(gc.enable if gc.isenabled() else gc.disable)
        undo.callback(gc.set_threshold, *gc.get_threshold())
        if numpy := sys.modules.get("numpy"):
            undo.callback(numpy.random.set_state, numpy.random.get_state())
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_rng_state, torch.get_rng_state())
            if torch.cuda.is_initialized():
                undo.callback(torch.cuda.set_rng_state, torch.cuda.get_rng_state())
        yield
