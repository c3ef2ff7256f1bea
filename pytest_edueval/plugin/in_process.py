"""`run()`: a pytest run from within a program, such as a training loop."""

import gc
import json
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
from pytest_edueval.core.hashing import plain
from pytest_edueval.engines.function import Function, from_function
from pytest_edueval.plugin.state import GIVEN_ENGINE, OPTIONS, VERDICT, usage_errors
from pytest_edueval.results.gates import GateResult
from pytest_edueval.results.scores import ScopeScores
from pytest_edueval.running.verdict import Verdict


@dataclass(frozen=True)
class RunResult:
    """What `run` returns. Iterating over it gives the pairs of `flat`."""

    exit_code: int
    scores: Mapping[str, ScopeScores]
    """By scope: `scores["mmlu"]["accuracy"].value`."""
    gates: tuple[GateResult, ...]
    folder: Path | None

    @property
    def passed(self) -> bool:
        """Whether pytest would have exited with 0."""
        return self.exit_code == 0

    def __bool__(self) -> bool:
        """So that `assert run(...)` cannot pass by accident."""
        return self.passed

    def __iter__(self) -> Iterator[tuple[str, float]]:
        return iter(self.flat().items())

    def flat(self) -> dict[str, float]:
        """Each metric's value under a key such as `mmlu/accuracy`, as trackers take them."""
        return {
            f"{scope}/{name}": estimate.value
            for scope, own in self.scores.items()
            for name, estimate in own.metrics.items()
        }

    def to_dict(self) -> dict[str, Any]:
        """All its fields, as values that JSON can hold."""
        return dict(plain(self), passed=self.passed)

    def to_json(self) -> str:
        """The text of `to_dict`."""
        return json.dumps(self.to_dict())


def run(*pytest_args: str | os.PathLike[str], engine: Engine | Function | None = None) -> RunResult:
    """Run pytest in this process. A failed gate is in the result.

    Args:
        *pytest_args: The words of pytest's command line.
        engine: An `Engine`, or a function from a prompt to a reply. It takes the place of the
            configured model.

    Raises:
        UsageError: The run scored nothing.
    """
    is_function = callable(engine) and not hasattr(engine, "state_dict")  # not a torch module
    if not (engine is None or is_function or isinstance(engine, Engine)):
        raise UsageError(
            "engine must be a function or an Engine, such as hf(model, tokenizer), "
            f"not a {type(engine).__name__}."
        )
    plugin = _Plugin(engine)
    with undisturbed():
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

    def __init__(self, engine: Engine | Function | None) -> None:
        self._engine = engine
        self.verdict: Verdict | None = None
        self.refusal = ""
        self.interrupted = False

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        stash, engine = session.config.stash, self._engine
        if isinstance(engine, Engine):
            stash[GIVEN_ENGINE] = engine
        elif engine is not None:
            # The file's settings are those of the model that this one takes the place of.
            settings = {key: each for key, each in stash[OPTIONS].model_args.items() if each.typed}
            with usage_errors():
                stash[GIVEN_ENGINE] = from_function(engine, settings)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.verdict = session.config.stash.get(VERDICT, None)

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, Any]:
        try:
            workers = config.getoption("numprocesses", None) or config.getoption("tx", None)
            if self._engine is not None and workers:
                raise pytest.UsageError("an engine in memory cannot reach workers: pass -n0.")
            return (yield)
        except pytest.UsageError as error:
            self.refusal = str(error).removeprefix("edueval: ")
            raise

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.interrupted = excinfo.type is KeyboardInterrupt  # pytest's own stops are subclasses


@contextmanager
def undisturbed() -> Iterator[None]:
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
