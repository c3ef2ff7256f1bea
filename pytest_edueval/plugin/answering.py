"""Getting attempts from an engine: behind the cache, solved ahead, and never waited on for ever."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_edueval.core import background
from pytest_edueval.core.engine import Engine, describe
from pytest_edueval.core.errors import FatalEngineError
from pytest_edueval.core.hashing import fingerprint, plain
from pytest_edueval.core.items import Attempt
from pytest_edueval.core.records import Key
from pytest_edueval.core.solving import Case, Solver
from pytest_edueval.engines.cache.engine import Cached
from pytest_edueval.engines.cache.folders import default_root, folder_for, only_resumes
from pytest_edueval.engines.cache.store import Store
from pytest_edueval.engines.replay import ReplayEngine
from pytest_edueval.engines.watched import Watched
from pytest_edueval.plugin.configuration import Configuration
from pytest_edueval.plugin.models import Models
from pytest_edueval.plugin.preparation import FROM_FIXTURE, Briefing

_TIMEOUT = 1800


class Answerer:
    def __init__(self, configuration: Configuration, models: Models, briefing: Briefing) -> None:
        self._configuration = configuration
        self._models = models
        self._manifest = briefing.manifest
        self._judged = briefing.judge is not None
        self._configured = briefing.model.spec != FROM_FIXTURE.spec and bool(self._manifest.keys)
        self._solver = Solver(self._manifest.seed)
        self._engines: list[Engine] = []
        """The model and then any judge, as solvers see them."""
        self._watched: list[Watched] = []
        self._cached: list[Cached] = []
        self._waiting_since = 0.0
        self._news: dict[str, Any] = {}
        self._told_solved = 0
        self.resumable: list[Path] = []
        """Cache folders that hold answers only until this run has finished."""

    @property
    def concurrency(self) -> int | None:
        """Of an engine from a fixture, it is not known until a test has asked for that."""
        known = self._models.engine if self._configured else None
        return known.concurrency if known else None

    def open(self, engine: Engine) -> None:
        engine = self._models.given or engine
        if not isinstance(engine, Engine):
            raise FatalEngineError(
                f"the edueval_engine fixture must return a pytest_edueval.Engine, not {engine!r}."
            )
        self._models.seat(engine).check()
        judge = self._models.judge if self._judged else None
        self._engines = [self._equip(each) for each in (engine, judge) if each]
        self._news = {
            "model": plain(describe(engine)),
            "concurrency": engine.concurrency,
            "resumable": plain(self.resumable),
        }

    def expect(self, cases: Iterable[Case]) -> None:
        self._solver.expect(cases)

    def take(self, case: Case) -> Attempt:
        engine, *judge = self._engines
        self._waiting_since = time.monotonic()
        return self._solver.take(case, engine, judge[0] if judge else None, self._watch)

    def forget(self, key: Key) -> None:
        self._solver.forget(key)

    def news(self) -> dict[str, Any]:
        """What has been learnt of the engines since the last call, as plain data."""
        news, self._news = self._news, {}
        solved = self._solver.solved
        news["solved"], self._told_solved = solved - self._told_solved, solved
        for cached in self._cached:
            if hits := cached.take_hits():
                news["hits"] = news.get("hits", 0) + hits
            while cached.store.problems:
                news.setdefault("warnings", []).append(cached.store.problems.pop(0))
        return news

    def close(self) -> None:
        with suppress(background.Timeout):
            self._solver.close(self._models.patience)
        for engine in self._engines:
            self._models.close(engine)
        self._engines = []

    def _equip(self, engine: Engine) -> Engine:
        if isinstance(engine, ReplayEngine):  # it answers by item, and at once
            return engine
        self._watched.append(watched := Watched(engine))
        if self._configuration.get("no_cache"):
            return watched
        root = self._configuration.get("cache") or default_root()
        if not (folder := folder_for(engine, root, self._command)):
            return watched
        if only_resumes(folder):
            self.resumable.append(folder)
        self._cached.append(Cached(watched, Store(folder, engine.spec)))
        return self._cached[-1]

    def _command(self) -> str:
        manifest = self._manifest
        settings = [(each.name, each.version, each.settings) for each in manifest.outlines]
        name = self._configuration.get("name")
        return fingerprint(settings, repr(sorted(manifest.keys)), manifest.seed, name)

    def _watch(self) -> None:
        limit = self._configuration.get("timeout", _TIMEOUT)
        for engine in self._watched:
            if engine.silent_seconds > limit:
                self._models.stalled = True
                where = self._models.worker and f" on worker {self._models.worker}"
                raise FatalEngineError(
                    f"timeout: {engine.spec}{where} has given no answer for {limit} s. "
                    "If it is only slow, raise --edueval-timeout."
                )
        waited = time.monotonic() - self._waiting_since
        if min([waited, *(engine.idle_seconds for engine in self._watched)]) > limit:
            raise FatalEngineError(
                f"timeout: solve has neither returned nor asked the model for {limit} s."
            )
