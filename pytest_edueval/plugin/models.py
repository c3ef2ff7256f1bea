"""Which engines a process uses: configured, handed to `run()`, or a project's own fixture."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from pytest_edueval.core import background
from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import UsageError, explain
from pytest_edueval.core.settings import Given
from pytest_edueval.engines.specs import create_engine, split_spec
from pytest_edueval.engines.wrapper import close_engine
from pytest_edueval.plugin.configuration import Configuration
from pytest_edueval.plugin.gpus import VISIBLE, gpu_groups, visible_gpus

NO_MODEL = (
    "no model is configured. Pass --edueval-model, as in --edueval-model=hf:checkpoints/latest, "
    "or set model in [tool.edueval]. -m 'not evaluate' runs only the other tests."
)
GIVEN_ENGINE = pytest.StashKey[Engine]()
_FIXTURE = "edueval_engine"
_PLACEMENT = {"device", "device_map", "gpu_memory_utilization"}
_CLOSE_SECONDS = 60


@dataclass(frozen=True)
class Seat:
    """This process's place among the workers."""

    worker: str = ""
    workers: int = 1
    gpus: int = 0
    crowded: bool = False
    """Other workers on its host see the same GPUs, and nobody asked for that."""


class Models:
    def __init__(self, config: pytest.Config, configuration: Configuration, seat: Seat) -> None:
        self._config = config
        self._configuration = configuration
        self._seat = seat
        self._seated: list[Engine] = []
        self.given = config.stash.get(GIVEN_ENGINE, None)
        self.notes: list[str] = []
        self.stalled = False
        """An engine has stopped answering, so it may not close either."""

    @property
    def worker(self) -> str:
        return self._seat.worker

    @cached_property
    def engine(self) -> Engine | None:
        engine = self.given or self._create("model", self._settings("model"))
        return engine and self.seat(engine)

    @cached_property
    def judge(self) -> Engine | None:
        settings = self._settings("judge")
        if not (judge := self._create("judge", settings)):
            return None
        shares_gpu = self.engine is None or self.engine.uses_gpus
        if shares_gpu and judge.uses_gpus and not _PLACEMENT & settings.keys() and visible_gpus():
            if not judge.spec.startswith("hf:"):
                raise UsageError(
                    f"the judge {judge.spec} would take the model's GPU memory. Serve it "
                    "elsewhere, or allow it a share: --edueval-judge-arg gpu_memory_utilization=0.3"
                )
            judge = self._create("judge", {**settings, "device": Given("cpu", self._base("judge"))})
            self.notes.append("the judge runs on the CPU, unless --edueval-judge-arg sets device")
        return judge and self.seat(judge)

    def seat(self, engine: Engine) -> Engine:
        """Tell an engine what it shares, once, and see that it is closed in the end."""
        if any(engine is each for each in self._seated):
            return engine
        if engine.uses_gpus and self._seat.crowded and visible_gpus():
            raise UsageError(
                f"every worker would load {engine.spec} onto the same GPU. Give each its own with "
                "-n auto --edueval-gpus=all, or share one on purpose with --edueval-gpus=0,0."
            )
        engine.share(self._seat.workers, self._gpus)
        self._seated.append(engine)
        self._config.add_cleanup(lambda: self.close(engine))
        return engine

    def close(self, engine: Engine) -> None:
        """Its answers stand whatever happens here."""
        try:
            background.wait_for(close_engine(engine), self.patience)
        except Exception as error:  # an engine may raise anything
            if not self.stalled:
                print(f"edueval: {engine.spec} did not close: {explain(error)}", file=sys.stderr)

    @property
    def patience(self) -> float:
        """How many seconds to wait for work to end."""
        return 1 if self.stalled else _CLOSE_SECONDS

    @cached_property
    def _gpus(self) -> int:
        """A worker was given its GPUs as it started. A lone process takes them now."""
        if self._seat.worker or not (groups := gpu_groups(self._configuration)):
            return self._seat.gpus
        split = self._configuration.get("gpus_per_worker")
        gpus = groups[0] if split else list(dict.fromkeys(gpu for [gpu] in groups))
        before = os.environ.get(VISIBLE)
        os.environ[VISIBLE] = ",".join(gpus)
        self._config.add_cleanup(lambda: _restore(VISIBLE, before))
        return len(gpus)

    def _base(self, role: str) -> Path:
        return self._configuration.source(role).base

    def _create(self, role: str, settings: dict[str, Given]) -> Engine | None:
        spec = self._configuration.get(role)
        return create_engine(Given(spec, self._base(role)), settings) if spec else None

    def _settings(self, role: str) -> dict[str, Given]:
        configuration = self._configuration
        if not (spec := configuration.get(role)):
            return {}
        kind = split_spec(spec, self._base(role))[0]
        return {
            key: Given(value, layer.base, layer.typed)
            for layer in (configuration.file, configuration.command)
            # The file's settings are for the file's kind of engine.
            if split_spec(layer.values.get(role, spec), layer.base)[0] == kind
            for key, value in layer.values.get(f"{role}_args", {}).items()
        }


def _restore(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def engine_override(nodes: Iterable[pytest.Item]) -> pytest.FixtureDef[Any] | None:
    """The project's own engine fixture for these benchmark tests, if it has one."""
    infos = {id(info): info for node in nodes if (info := getattr(node, "_fixtureinfo", None))}
    fixtures: set[Any] = {
        definitions[-1]
        for info in infos.values()
        if (definitions := info.name2fixturedefs.get(_FIXTURE))
    }
    if len(fixtures) > 1:
        raise UsageError(f"one run scores one model, but these tests have different {_FIXTURE}s.")
    if any(fixture.scope != "session" for fixture in fixtures):
        raise UsageError(f"{_FIXTURE} must have scope='session', so that items can share batches.")
    return next((f for f in fixtures if not f.func.__module__.startswith("pytest_edueval.")), None)
