"""Ends processes when their owner does, however it ends.

A child outlives a parent that is killed, and keeps its GPU. So a small process, this module as a
script, reads process ids from a pipe, and kills them all when the pipe closes.
"""

import os
import subprocess
import sys
from contextlib import suppress

import psutil

from pytest_edueval.core.processes import kill_and_wait, with_descendants


class Lifeline:
    """A watching process. Its owner calls `hold` for each process that it starts, and last `cut`.

    The `vllm` engine has one for vLLM's processes, and a sweep one for each checkpoint's.
    """

    def __init__(self) -> None:
        self._held: set[int] = set()
        # In a session of its own, it survives a signal to the whole process group.
        self._watcher = subprocess.Popen(
            [sys.executable, "-m", __name__],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def hold(self, pid: int) -> None:
        """Tie a process, and all that it has started so far, to this one."""
        assert self._watcher.stdin
        with suppress(psutil.Error, BrokenPipeError):
            for process in with_descendants([psutil.Process(pid)]):
                if process.pid not in self._held:
                    self._held.add(process.pid)
                    self._watcher.stdin.write(b"%d\n" % process.pid)

    def cut(self) -> None:
        """Kill the processes, and wait until they are gone."""
        # An explicit word, since a fork of this process may hold the pipe open.
        self._watcher.communicate(b"cut\n")


def _watch() -> None:
    held = []  # a Process knows its start time, so a reused id is never killed
    for line in iter(sys.stdin.readline, "cut\n"):
        if not line:
            break
        with suppress(psutil.Error):
            held.append(psutil.Process(int(line)))
    kill_and_wait(with_descendants(held))


if __name__ == "__main__":
    _watch()
