"""The engines of one process: the model and the judge, their GPUs, and closing them."""

import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

from pytest_edueval.core import background
from pytest_edueval.core.capabilities import Capability, cannot
from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import UsageError, explain
from pytest_edueval.core.given import Given
from pytest_edueval.engines.specs import create_engine
from pytest_edueval.engines.wrapper import close_engine
from pytest_edueval.running.gpus import VISIBLE, gpu_groups, visible_gpus
from pytest_edueval.running.options import Options

NO_MODEL = (
    "no model is configured. Pass --edueval-model, as in --edueval-model=hf:checkpoints/latest, "
    "or set model in [tool.edueval]. -m 'not evaluate' runs only the other tests."
)
_PLACEMENT = {"device", "device_map", "gpu_memory_utilization"}
_CLOSE_SECONDS = 60


@dataclass(frozen=True)
class WorkerInfo:
    """This process's place among the workers. The defaults are those of a run without any."""

    name: str = ""
    count: int = 1
    gpus: int = 0
    shares_gpus: bool = False
    """Other workers on its host see the same GPUs, and nobody asked for that."""


class Models:
    """Makes the configured engines when they are first asked for. None of that loads weights.

    There is one in each process that runs tests. Whoever makes it calls `close` at the end.
    """

    def __init__(
        self, options: Options, worker: WorkerInfo | None = None, given: Engine | None = None
    ) -> None:
        """`given` is an engine in memory, which takes the place of the configured model."""
        self.worker = worker or WorkerInfo()
        self.given = given
        self.notes: list[str] = []
        self.stalled = False
        """An engine has stopped answering, so it may not close either."""
        self._options = options
        self._adopted: list[Engine] = []
        self._cleanup = ExitStack()

    @cached_property
    def engine(self) -> Engine | None:
        """The model under test, if one is configured."""
        spec = self._options.model
        if self.given:
            return self.adopt(self.given)
        return self.adopt(create_engine(spec, self._options.model_args)) if spec else None

    @cached_property
    def judge(self) -> Engine | None:
        """The judge, if one is configured."""
        spec, settings = self._options.judge, self._options.judge_args
        if spec is None:
            return None
        judge = create_engine(spec, settings)
        model_uses_gpus = self.engine is None or self.engine.uses_gpus
        if not (model_uses_gpus and judge.uses_gpus and visible_gpus()):
            return self.adopt(judge)
        if judge.gpu_share is None and not _PLACEMENT & settings.keys():
            self.notes.append("the judge runs on the CPU, unless --edueval-judge-arg sets device")
            return self.adopt(create_engine(spec, {**settings, "device": Given("cpu", spec.base)}))
        if "device" not in settings or settings["device"].value in ("cuda", "cuda:0", "auto"):
            _check_gpu_shares(self.engine, judge)
        return self.adopt(judge)

    def adopt(self, engine: Engine) -> Engine:
        """Tell an engine what it shares, once, and see that it is closed in the end."""
        if any(engine is each for each in self._adopted):
            return engine
        if engine.uses_gpus and self.worker.shares_gpus and visible_gpus():
            raise UsageError(
                f"every worker would load {engine.spec} onto the same GPU. Give each its own with "
                "-n auto --edueval-gpus=all, or share one on purpose with --edueval-gpus=0,0."
            )
        engine.share(self.worker.count, self._gpus)
        self._adopted.append(engine)
        self._cleanup.callback(self.close_engine, engine)
        return engine

    def close_engine(self, engine: Engine) -> None:
        """Its answers stand whatever happens here."""
        try:
            background.wait_for(close_engine(engine), self.close_seconds)
        except Exception as error:  # an engine may raise anything
            if not self.stalled:
                print(f"edueval: {engine.spec} did not close: {explain(error)}", file=sys.stderr)

    def close(self) -> None:
        """Close every engine, and give the process its GPUs back."""
        self._cleanup.close()

    @property
    def close_seconds(self) -> float:
        """How long to wait for work to end."""
        return 1 if self.stalled else _CLOSE_SECONDS

    @cached_property
    def _gpus(self) -> int:
        """A worker was given its GPUs as it started. A lone process takes them now."""
        size = self._options.gpus_per_worker
        groups = [] if self.worker.name else gpu_groups(self._options.gpus, size)
        if not groups:
            return self.worker.gpus
        gpus = groups[0] if size else list(dict.fromkeys(gpu for [gpu] in groups))
        self._cleanup.callback(_restore, VISIBLE, os.environ.get(VISIBLE))
        os.environ[VISIBLE] = ",".join(gpus)
        return len(gpus)


def check_engine(engine: Engine, needs: Iterable[Capability]) -> None:
    """Raise `UsageError` if the model cannot exist, or cannot do what the benchmarks need."""
    engine.check()
    for need in needs:
        if not engine.supports(need):
            raise UsageError(cannot(engine, need))


def _check_gpu_shares(model: Engine | None, judge: Engine) -> None:
    reserved = [each.gpu_share or 0 for each in (model, judge) if each]
    if sum(reserved) < 1:
        return
    advice = [
        f"--edueval-{role}-arg gpu_memory_utilization={share}"
        for role, engine, share in (("model", model, 0.6), ("judge", judge, 0.3))
        if engine and engine.gpu_share is not None
    ]
    raise UsageError(
        f"the judge {judge.spec} and the model would together take more than the GPU's memory. "
        f"Serve the judge elsewhere, or leave room for both: {' '.join(advice)}"
    )


def _restore(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
