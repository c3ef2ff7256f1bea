"""Running one program as a process, within limits on time, memory, processes and output."""

import asyncio
import inspect
import json
import os
import site
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import PurePosixPath
from typing import IO, cast

import psutil

from pytest_edueval.core.errors import EngineError
from pytest_edueval.core.processes import group_members, kill_and_wait, with_descendants
from pytest_edueval.core.sandbox import Execution, Program
from pytest_edueval.engines.sandbox import launcher

_MEMORY_BYTES = 2 * 2**30
_MOST_PROCESSES = 64
_FILE_BYTES = 64 * 2**20
_KEPT_OUTPUT_BYTES = 64 * 2**10
_WATCH_SECONDS = 0.1
_OUT_OF_TIME = "it ran out of time"
_KILLED = 137  # as a shell reports SIGKILL
_LIMITS = {"RLIMIT_FSIZE": _FILE_BYTES, "RLIMIT_CORE": 0}
if sys.platform == "linux":
    _LIMITS["RLIMIT_DATA"] = _MEMORY_BYTES


class ProcessSandbox:
    """Runs each program as a process behind `isolation`, a command such as bubblewrap's.

    `open_sandbox` makes one for a run. Attempts call `run` from the event loop, and one thread
    for each core starts the programs and watches them.
    """

    def __init__(self, isolation: Sequence[str]) -> None:
        source = inspect.getsource(launcher)
        self._command = [*isolation, sys.executable, "-I", "-S", "-c", source]
        self._threads = ThreadPoolExecutor(_cores(), thread_name_prefix="edueval-sandbox")

    async def run(self, program: Program) -> Execution:
        """Run a program to its end. Raises `EngineError` if it could not be started."""
        for name in map(PurePosixPath, program.files):
            if name.is_absolute() or ".." in name.parts:
                raise ValueError(f"a program's files lie within its folder, and {name} does not")
        abandoned = threading.Event()
        try:
            return await asyncio.wrap_future(self._threads.submit(self._run, program, abandoned))
        except OSError as error:
            raise EngineError(f"the sandbox failed: {error}") from None
        finally:
            abandoned.set()

    def _run(self, program: Program, abandoned: threading.Event) -> Execution:
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            stdin, stdout, stderr = (stack.enter_context(tempfile.TemporaryFile()) for _ in "ioe")
            stdin.write(_job(program))
            stdin.seek(0)
            process = psutil.Popen(
                self._command,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=folder,
                env=_environment(),
                start_new_session=True,
            )
            try:
                deadline = time.monotonic() + program.timeout
                exit_code, excess = _watch(process, deadline, abandoned)
            finally:
                kill_and_wait([*with_descendants([process]), *group_members(process.pid)])
                process.wait()
            stdout.seek(0)
            started = stdout.read(len(launcher.STARTED)) == launcher.STARTED
            errors = _tail(stderr, 0)
            if not started:
                cause = errors.strip() or excess or f"it ended with the status {exit_code}"
                raise EngineError(f"the sandbox could not start the program: {cause}")
            return Execution(
                program,
                exit_code,
                stdout=_tail(stdout, len(launcher.STARTED)),
                stderr=f"{errors}\nKilled: {excess}.".lstrip() if excess else errors,
                timed_out=excess == _OUT_OF_TIME,
            )


def _watch(process: psutil.Popen, deadline: float, abandoned: threading.Event) -> tuple[int, str]:
    """Wait until the program ends or passes a limit. Return its status, and which limit it was.

    The kernel's own limits are for one process, and the one on processes does not bind root.
    """
    while not abandoned.is_set():
        with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
            return cast(int, process.wait(_WATCH_SECONDS)), ""
        if time.monotonic() > deadline:
            return _KILLED, _OUT_OF_TIME
        family = with_descendants([process])
        if len(family) > _MOST_PROCESSES:
            return _KILLED, f"it started more than {_MOST_PROCESSES} processes"
        if sum(map(_memory, family)) > _MEMORY_BYTES:
            return _KILLED, f"it used more than {_MEMORY_BYTES // 2**30} GiB of memory"
    return _KILLED, "the run ended"


def _memory(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0


def _job(program: Program) -> bytes:
    first, *arguments = program.command
    command = [sys.executable if first == "python" else first, *arguments]
    job = {"files": dict(program.files), "command": command, "limits": _LIMITS}
    return json.dumps(job).encode()


def _environment() -> dict[str, str]:
    """None of the run's own variables, which may hold keys."""
    return {
        "PATH": os.pathsep.join([str(PurePosixPath(sys.executable).parent), os.defpath]),
        "LANG": "C.UTF-8",
        "PYTHONHASHSEED": "0",
        "PYTHONUSERBASE": site.getuserbase(),
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }


def _tail(file: IO[bytes], start: int) -> str:
    size = file.seek(0, os.SEEK_END)
    file.seek(max(start, size - _KEPT_OUTPUT_BYTES))
    return file.read().decode(errors="replace")


def _cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
