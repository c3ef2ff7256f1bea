"""A stand-in for the Hub's `code_eval` metric, which would run a model's code unguarded.

Task files get it from `evaluate.load`. It runs nothing itself: it asks `passes`, which its caller
sets. This module is also sent into the sandbox, so it imports the standard library alone.
"""

import hashlib
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Passes = Callable[[str, float], bool]
"""Whether a program runs to its end within so many seconds."""

_RUNNER = """\
import os, signal
output = os.dup(1)
with open("program.py", encoding="utf-8") as file:
    source = file.read()
signal.setitimer(signal.ITIMER_PROF, {seconds})
exec(compile(source, "program.py", "exec"), {{}})
os.write(output, b"{mark}")
os._exit(0)
"""


def files_to_check(source: str, seconds: float) -> dict[str, str]:
    """The program, and a `main.py` that prints `end_mark(source)` once the program has ended.

    A status of 0 is not enough, since a program may exit before its tests. Its limit is on
    processor time, so that a busy machine does not fail it.
    """
    return {"program.py": source, "main.py": _RUNNER.format(seconds=seconds, mark=end_mark(source))}


def end_mark(source: str) -> str:
    """Text that no program holds, since it is made from the program's hash."""
    return f"finished {hashlib.sha256(source.encode(errors='replace')).hexdigest()[:16]}"


def wall_seconds(seconds: float) -> float:
    """How long a program with this much processor time may take in all."""
    return 2 * seconds + 4


def _refuse(source: str, seconds: float) -> bool:
    raise RuntimeError("this task runs a model's code, so its file must say `unsafe_code: true`")


class CodeEval:
    """pass@k over candidate programs. There is one, `CODE_EVAL`, which task modules hold on to."""

    def __init__(self) -> None:
        self.passes: Passes = _refuse

    @contextmanager
    def judged_by(self, passes: Passes) -> Iterator[None]:
        """Within this, `compute` asks `passes` about each program."""
        before, self.passes = self.passes, passes
        try:
            yield
        finally:
            self.passes = before

    def compute(
        self,
        *,
        predictions: Sequence[Sequence[str]],
        references: Sequence[str],
        k: Sequence[int] = (1, 10, 100),
        num_workers: int = 1,
        timeout: float = 3.0,
    ) -> tuple[dict[str, float], dict[int, list[Any]]]:
        """As the Hub's metric: the mean pass@k for each k that has enough candidates."""
        passed = [
            [self.passes(f"{candidate}\n{tests}", timeout) for candidate in candidates]
            for candidates, tests in zip(predictions, references, strict=True)
        ]
        scores = {
            f"pass@{each}": sum(_pass_at(each, row) for row in passed) / len(passed)
            for each in k
            if all(len(row) >= each for row in passed)
        }
        details = {
            problem: [(place, {"passed": right}) for place, right in enumerate(row)]
            for problem, row in enumerate(passed)
        }
        return scores, details


def _pass_at(k: int, passed: Sequence[bool]) -> float:
    """The unbiased estimator of Chen et al. (2021)."""
    return 1 - math.comb(passed.count(False), k) / math.comb(len(passed), k)


CODE_EVAL = CodeEval()


class _Evaluate(ModuleType):
    """The `evaluate` package, but for `code_eval`. The real one is imported if more is asked."""

    def __init__(self, real: ModuleType | None) -> None:
        super().__init__("evaluate")
        self.__spec__ = ModuleSpec("evaluate", None)
        self._real = real

    def load(self, path: str, *arguments: Any, **keywords: Any) -> Any:
        if str(path).rstrip("/").removesuffix(".py").endswith("code_eval"):
            return CODE_EVAL
        return self.__getattr__("load")(path, *arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in ("__path__", "__version__"):
            raise AttributeError(name)
        if self._real is None:
            if sys.modules.get("evaluate") is self:
                del sys.modules["evaluate"]
            self._real = import_module("evaluate")
        return getattr(self._real, name)


@contextmanager
def stand_in_for_evaluate(passes: Passes = lambda source, seconds: False) -> Iterator[None]:
    """Within this, `import evaluate` gives a package whose `code_eval` is ours.

    By default no program passes, which serves the modules that try the metric as they load.
    """
    real = sys.modules.get("evaluate")
    stand_in = sys.modules["evaluate"] = _Evaluate(real)
    try:
        with CODE_EVAL.judged_by(passes):
            yield
    finally:
        if real:
            sys.modules["evaluate"] = real
        elif sys.modules.get("evaluate") is stand_in:
            del sys.modules["evaluate"]
