"""Comparing formulas by math-verify, in a process of its own.

A formula such as `9^{9^{9^9}}` never finishes. math-verify limits its time by a signal, which
works only in a main thread, and `solve` runs in another. A process can always be ended.
"""

import atexit
import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from pytest_edueval.core.errors import EngineError, FatalEngineError

SECONDS = 10.0
"""How long one comparison may take."""

_WORKER = Path(__file__).with_name("formula_worker.py")


class FormulaTimeout(Exception):
    """A comparison was not finished in time."""


class _Worker:
    """The process that compares formulas. `same_formula` calls the one instance, from any thread.

    It starts at the first comparison, and ends with this process. If it runs out of time it ends
    itself, and the next comparison starts another.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None

    def ask(self, request: dict[str, object]) -> bool:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._process = _start()
            assert self._process.stdin and self._process.stdout  # noqa: PT018
            started = time.monotonic()
            print(json.dumps(request), file=self._process.stdin, flush=True)
            answer = self._process.stdout.readline()
            if not answer:
                self.close()
                if time.monotonic() - started >= SECONDS:
                    raise FormulaTimeout
                raise EngineError(
                    "the process that compares formulas died, perhaps for lack of memory. "
                    "Run again to score this item."
                )
            return bool(json.loads(answer))

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            with suppress(OSError):
                process.communicate()


_worker = _Worker()
atexit.register(_worker.close)


def same_formula(answer: str, key: str, *, same_form: bool = False) -> bool:
    """Whether two formulas, in LaTeX or plain text, are equal. Raises `FormulaTimeout`.

    With `same_form`, it must not take expanding or factoring to see that they are.
    """
    return _worker.ask({"answer": answer, "key": key, "same_form": same_form, "seconds": SECONDS})


def _start() -> subprocess.Popen[str]:
    # Run by its path, a script would import this folder's `numbers` in place of Python's.
    launch = "import runpy, sys; sys.path.pop(0); runpy.run_path(sys.argv[1], run_name='__main__')"
    process = subprocess.Popen(
        [sys.executable, "-c", launch, str(_WORKER)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        encoding="utf-8",
    )
    assert process.stdout
    if (greeting := process.stdout.readline().strip()) != "ready":
        process.communicate()
        raise FatalEngineError(f"math-verify, which compares formulas, did not start: {greeting}")
    return process
