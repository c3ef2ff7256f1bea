"""Solving items ahead of the tests that will ask for them, so that the engine sees batches."""

import asyncio
import inspect
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue

from pytest_edueval.core import background
from pytest_edueval.core.benchmark import Benchmark
from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import EngineError, FatalEngineError, PromptTooLong, UsageError
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.model import Model
from pytest_edueval.core.records import Key
from pytest_edueval.core.requests import Origin, Reply, Sampling
from pytest_edueval.core.sandbox import Execution, Program, Sandbox

# Finished attempts wait in memory for their tests: at most this many times the concurrency.
_LOOKAHEAD = 4
_WATCH_SECONDS = 0.25


@dataclass(frozen=True, slots=True)
class Case:
    """Everything needed to make one attempt."""

    key: Key
    benchmark: Benchmark
    item: Item


class Unjudged(EngineError):
    """The judge failed. The model's own reply is kept, to be read or judged again."""

    def __init__(self, message: str, attempt: Attempt) -> None:
        super().__init__(message)
        self.attempt = attempt


def check_solver(benchmark: Benchmark) -> None:
    if not inspect.iscoroutinefunction(benchmark.solve):
        raise UsageError(
            f"{benchmark.name}: write `async def solve`, and `await` the model's methods. "
            "That is what lets many items share a batch."
        )


class Abandoned(Exception):
    """A signal such as pytest's skip ended `solve`, after the model had been asked."""

    def __init__(self, signal: BaseException) -> None:
        super().__init__(signal)
        self.signal = signal


class _RecordingSandbox:
    """The sandbox as one attempt sees it. It keeps what that attempt ran."""

    def __init__(self, inner: Sandbox) -> None:
        self._inner = inner
        self.executions: list[Execution] = []

    async def run(self, program: Program) -> Execution:
        execution = await self._inner.run(program)
        self.executions.append(execution)
        return execution


async def solve(
    case: Case,
    engine: Engine,
    seed: int,
    judge: Engine | None = None,
    sandbox: Sandbox | None = None,
) -> Attempt:
    """Run a benchmark's `solve` on one item, and add what it asked of the model to the attempt."""
    benchmark, key = case.benchmark, case.key
    origin = Origin(key.benchmark, key.id, key.sample)
    judging = None
    if judge:
        judging = Model(judge, sampling=Sampling(seed=seed), origin=replace(origin, judging=True))
    recording = _RecordingSandbox(sandbox) if sandbox else None
    # A protocol that does not generate has no use for a system prompt, nor for sampling.
    generates = "system" not in benchmark.idle_settings()
    model = Model(
        engine,
        sampling=replace(benchmark.sampling, seed=seed) if generates else Sampling(seed=seed),
        system=benchmark.system if generates and not benchmark.prompts_hold_system else None,
        origin=origin,
        judge=judging,
        sandbox=recording,
    )
    try:
        attempt = await benchmark.solve(case.item, model)
    except EngineError as error:
        if judging and judging.was_called and not isinstance(error, FatalEngineError):
            so_far = Attempt(turns=model.turns, judge_turns=judging.turns)
            raise Unjudged(str(error), so_far) from error.__cause__
        raise
    except (Exception, asyncio.CancelledError, GeneratorExit):
        raise
    except BaseException as signal:
        if model.was_called and not isinstance(signal.__context__, PromptTooLong):
            raise Abandoned(signal) from None
        raise
    if not isinstance(attempt, Attempt):
        raise TypeError(f"{benchmark.name}: solve returned {attempt!r}, not an Attempt")
    if inspect.iscoroutine(attempt.answer):
        attempt.answer.close()
        raise TypeError(f"{benchmark.name}: the answer is a coroutine. `await` the model's call")
    turns, cut_off = model.turns, attempt.cut_off
    if cut_off is None:
        cut_off = bool(turns) and isinstance(last := turns[-1].result, Reply) and last.cut_off
    replies = (turn.result for turn in turns if isinstance(turn.result, Reply))
    details = {key: value for reply in replies for key, value in reply.details.items()}
    return replace(
        attempt,
        turns=turns,
        cut_off=cut_off,
        details={**details, **attempt.details} if details else attempt.details,
        judge_turns=judging.turns if judging else (),
        executions=tuple(recording.executions) if recording else (),
    )


# Unlike a Future, it has no lock that Ctrl-C could leave held, and so stall the loop.
_Pending = SimpleQueue[Attempt | BaseException]


class Solver:
    """Works through the expected cases on the background loop, in order, many at a time."""

    def __init__(self, seed: int, sandbox: Sandbox | None = None) -> None:
        self._seed = seed
        self._sandbox = sandbox
        self._judge: Engine | None = None
        self._engine: Engine | None = None
        self._lock = threading.Lock()
        self._waiting: deque[Key] = deque()
        self._expected: dict[Key, Case] = {}
        self._attempts: dict[Key, _Pending] = {}
        self._running: set[asyncio.Task[None]] = set()
        self.solved = 0
        """How many attempts have ended, whether or not their tests have run."""

    def expect(self, cases: Iterable[Case]) -> None:
        """Announce cases whose tests are about to run. Any thread may call this."""
        with self._lock:
            for case in cases:
                if case.key not in self._attempts and case.key not in self._expected:
                    self._expected[case.key] = case
                    self._waiting.append(case.key)
        self._wake()

    def take(
        self, case: Case, engine: Engine, judge: Engine | None, watch: Callable[[], None]
    ) -> Attempt:
        """Wait for an attempt. Work starts at the first call, which names the engine.

        `watch` is called now and then during the wait, and may raise to end it.
        """
        with self._lock:
            self._engine, self._judge = engine, judge
            pending = self._attempts.get(case.key)
            if pending is None:
                # Its test is waiting, so it starts now, whatever else is under way.
                self._expected.pop(case.key, None)
                pending = self._attempts[case.key] = SimpleQueue()
                background.loop().call_soon_threadsafe(self._start, case, engine, pending)
        try:
            return _wait_for(pending, watch)
        finally:
            self.forget(case.key)

    def forget(self, key: Key) -> None:
        """Drop a case whose test has ended, with or without its attempt."""
        with self._lock:
            self._expected.pop(key, None)
            known = self._attempts.pop(key, None) is not None
            refill = known and self._engine and len(self._attempts) == self._low_water(self._engine)
        if refill:
            self._wake()

    def close(self, timeout: float | None = None) -> None:
        """Abandon unfinished work."""
        with self._lock:
            engine, self._engine = self._engine, None
            self._expected.clear()
        if engine:
            background.wait_for(self._cancel(), timeout)

    @staticmethod
    def _low_water(engine: Engine) -> int:
        return (_LOOKAHEAD - 1) * engine.concurrency

    def _wake(self) -> None:
        if self._engine:
            background.loop().call_soon_threadsafe(self._fill)

    def _fill(self) -> None:
        with self._lock:
            while (
                (engine := self._engine)
                and self._waiting
                and len(self._running) < engine.concurrency
                and len(self._attempts) < _LOOKAHEAD * engine.concurrency
            ):
                if case := self._expected.pop(self._waiting.popleft(), None):
                    self._spawn(case, engine, self._attempts.setdefault(case.key, SimpleQueue()))

    def _start(self, case: Case, engine: Engine, pending: _Pending) -> None:
        self._spawn(case, engine, pending)
        self._fill()

    def _spawn(self, case: Case, engine: Engine, pending: _Pending) -> None:
        task = asyncio.ensure_future(self._attempt(case, engine, pending))
        self._running.add(task)
        task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        self.solved += 1
        self._fill()

    async def _attempt(self, case: Case, engine: Engine, pending: _Pending) -> None:
        try:
            pending.put(await solve(case, engine, self._seed, self._judge, self._sandbox))
        except asyncio.CancelledError:
            pending.put(RuntimeError("solve was cancelled"))
        except BaseException as error:  # pytest.skip() and sys.exit() belong to the test, too
            pending.put(error)

    async def _cancel(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)


def _wait_for(pending: _Pending, watch: Callable[[], None]) -> Attempt:
    while True:
        with suppress(Empty):
            ended = pending.get(timeout=_WATCH_SECONDS)
            break
        watch()
    if isinstance(ended, BaseException):
        raise ended
    return ended
