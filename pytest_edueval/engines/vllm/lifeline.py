"""Ends processes when their owner does, however it ends.

vLLM's engine process outlives a parent that is killed, and keeps its GPU. So a small process, this
file as a script, reads process ids from a pipe, and kills them all when the pipe closes.
"""

import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

_PATIENCE = 30.0


class Lifeline:
    def __init__(self) -> None:
        self._held: set[int] = set()
        # In a session of its own, it survives a signal to the whole process group.
        self._watcher = subprocess.Popen(
            [sys.executable, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def hold(self, pid: int) -> None:
        """Tie a process, and all that it has started so far, to this one."""
        assert self._watcher.stdin
        with suppress(psutil.Error, BrokenPipeError):
            for process in _families([psutil.Process(pid)]):
                if process.pid not in self._held:
                    self._held.add(process.pid)
                    self._watcher.stdin.write(b"%d\n" % process.pid)

    def cut(self) -> None:
        """Kill the processes, and wait until they are gone."""
        # An explicit word, since a fork of this process may hold the pipe open.
        self._watcher.communicate(b"cut\n")


def _families(processes: Iterable[psutil.Process]) -> set[psutil.Process]:
    found = set(processes)
    for process in list(found):
        with suppress(psutil.Error):
            found.update(process.children(recursive=True))
    return found


def _is_running(process: psutil.Process) -> bool:
    """Linux calls it a zombie once its main thread ends, while others still hold its memory."""
    try:
        ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return process.is_running() and not ended
    except psutil.Error:
        return False


def _watch() -> None:
    held = []  # a Process knows its start time, so a reused id is never killed
    for line in iter(sys.stdin.readline, "cut\n"):
        if not line:
            break
        with suppress(psutil.Error):
            held.append(psutil.Process(int(line)))
    doomed = _families(held)
    for process in doomed:
        with suppress(psutil.Error):
            process.kill()
    deadline = time.monotonic() + _PATIENCE
    while any(map(_is_running, doomed)) and time.monotonic() < deadline:
        time.sleep(0.02)


if __name__ == "__main__":
    _watch()
