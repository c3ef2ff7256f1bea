"""Getting attempts from an engine: behind the cache, solved ahead, and never waited on for ever."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pytest_edueval.core import background
from pytest_edueval.core.engine import Engine, describe
from pytest_edueval.core.errors import FatalEngineError
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.core.items import Attempt
from pytest_edueval.core.metrics import COSTS
from pytest_edueval.core.records import Key
from pytest_edueval.core.requests import Origin
from pytest_edueval.core.sandbox import Sandbox
from pytest_edueval.core.solving import Case, Solver
from pytest_edueval.engines.cache.engine import Cached
from pytest_edueval.engines.cache.folders import default_root, folder_for, only_resumes
from pytest_edueval.engines.cache.store import Store
from pytest_edueval.engines.replay import ReplayEngine
from pytest_edueval.engines.watched import Watched
from pytest_edueval.results.gates import parse_gate
from pytest_edueval.running.item_results import EngineUpdate
from pytest_edueval.running.models import Models, check_engine
from pytest_edueval.running.options import Options
from pytest_edueval.running.preparation import PreparedRun


class Answerer:
    """Gives each test its attempt. There is one in each process that runs tests.

    The driver announces tests with `expect`. The first that needs an attempt calls `open`, with
    the engine that its fixture gave. Each then calls `take`, and at its end `forget` and `update`.
    `close` ends the work. It may be opened again after that.
    """

    def __init__(self, options: Options, models: Models, prepared: PreparedRun) -> None:
        self.costs = {parse_gate(g.value, required=False).metric for g in options.gates} & {*COSTS}
        """Those to save. Unless they are wanted, times would make equal runs differ."""
        self.resume_folders: list[Path] = []
        self._times_gated = "seconds" in self.costs
        self._options = options
        self._models = models
        self._prepared = prepared
        self._solver = Solver(options.seed, _open_sandbox(options))
        self._engines: list[Engine] = []
        """The model and then any judge, as solvers see them."""
        self._opened: list[Engine] = []
        """The same, as they were given."""
        self._tokens_told = 0
        self._watched: list[Watched] = []
        self._cached: list[Cached] = []
        self._waiting_since = 0.0
        self._model = prepared.model
        self._unannounced = False
        self._solved_told = 0
        self._notes_told: set[str] = set()
        self._fatal = False

    @property
    def is_open(self) -> bool:
        """Whether `take` may be called."""
        return bool(self._engines)

    def open(self, engine: Engine) -> None:
        """Check the engine, and put the cache and the watch on its silences around it."""
        self._fatal = True  # unless it opens
        engine = self._models.given or engine
        if not isinstance(engine, Engine):
            raise FatalEngineError(
                f"the edueval_engine fixture must return a pytest_edueval.Engine, not {engine!r}."
            )
        check_engine(self._models.adopt(engine), self._prepared.needs)
        # A cached reply says nothing of how fast the model is now.
        self._engines = [self._wrap(engine, cache=not self._times_gated)]
        self._opened, self._tokens_told = [engine], engine.computed_tokens or 0
        if self._prepared.judge and self._models.judge:
            self._engines.append(self._wrap(self._models.judge, cache=True))
            self._opened.append(self._models.judge)
        if self._options.early_stop or self._options.adaptive:
            engine.expect_rounds()
        if engine.timed:
            self.costs.add("seconds")
        self._model, self._unannounced = describe(engine), True
        self._fatal = False

    def expect(self, cases: Iterable[Case]) -> None:
        """Start solving the items of tests that are about to run. Any thread may call this."""
        self._solver.expect(cases)

    def take(self, case: Case) -> Attempt:
        """Wait for an attempt. Raises whatever `solve` raised."""
        engine, *judge = self._engines
        self._waiting_since = time.monotonic()
        try:
            return self._solver.take(case, engine, judge[0] if judge else None, self._check_timeout)
        except FatalEngineError:
            self._fatal = True
            raise

    def forget(self, key: Key) -> None:
        """Drop an item whose test has ended, with or without its attempt."""
        self._solver.forget(key)

    def used_old_answer(self, key: Key) -> bool:
        """Whether an earlier run's answer was used, from weights that cannot be identified."""
        if not self.resume_folders:
            return False
        origin = Origin(key.benchmark, key.id, key.sample)
        resuming = (each for each in self._cached if only_resumes(each.store.folder))
        return any(origin in each.attempts_with_hits for each in resuming)

    def update(self) -> EngineUpdate:
        """What has been learnt of the engines since the last call."""
        total = self._solver.solved
        solved, self._solved_told = total - self._solved_told, total
        notes = [note for each in self._opened for note in each.run_notes()]
        notes += [f"warning: {problem}" for each in self._cached for problem in each.store.problems]
        new = tuple(note for note in notes if note not in self._notes_told)
        self._notes_told.update(new)
        cached = sum(each.take_hits() for each in self._cached)
        computed = (self._opened[0].computed_tokens or 0) if self._opened else 0
        tokens, self._tokens_told = computed - self._tokens_told, computed
        update = EngineUpdate(solved, cached, tokens, new, self._fatal)
        if self._unannounced:
            self._unannounced = False
            engine, folders = self._opened[0], tuple(map(str, self.resume_folders))
            return replace(
                update, model=self._model, concurrency=engine.concurrency, resume_folders=folders
            )
        return update

    def close(self) -> None:
        """Abandon unfinished work, and free the engines."""
        with suppress(background.Timeout):
            self._solver.close(self._models.close_seconds)
        for engine in self._engines:
            self._models.close_engine(engine)
        self._engines = []

    def _wrap(self, engine: Engine, *, cache: bool) -> Engine:
        if isinstance(engine, ReplayEngine):  # it answers by item, and at once
            return engine
        watched = Watched(engine)
        self._watched.append(watched)
        folder = self._cache_folder(engine) if cache else None
        if folder is None:
            return watched
        if only_resumes(folder):
            self.resume_folders.append(folder)
        self._cached.append(Cached(watched, Store(folder, engine.spec)))
        return self._cached[-1]

    def _cache_folder(self, engine: Engine) -> Path | None:
        options = self._options
        if options.no_cache:
            return None
        folder = folder_for(engine, options.cache or default_root(), self._command)
        # Since the unfinished run, the server may have been given other weights.
        return None if folder and only_resumes(folder) and options.require_complete else folder

    def _command(self) -> str:
        manifest = self._prepared.manifest
        settings = [(each.name, each.version, each.settings) for each in manifest.outlines]
        return fingerprint(settings, repr(sorted(manifest.keys)), manifest.seed, self._options.name)

    def _check_timeout(self) -> None:
        limit = self._options.timeout
        for engine in self._watched:
            if engine.silent_seconds > limit:
                self._models.stalled = True
                worker = self._models.worker.name
                where = f" on worker {worker}" if worker else ""
                raise FatalEngineError(
                    f"timeout: {engine.spec}{where} has given no answer for {limit} s. "
                    "If it is only slow, raise --edueval-timeout."
                )
        waited = time.monotonic() - self._waiting_since
        if min([waited, *(engine.idle_seconds for engine in self._watched)]) > limit:
            raise FatalEngineError(
                f"timeout: solve has neither returned nor asked the model for {limit} s."
            )


def _open_sandbox(options: Options) -> Sandbox | None:
    if options.sandbox is None:
        return None
    from pytest_edueval.engines.sandbox import open_sandbox

    return open_sandbox(options.sandbox)
