"""Killing processes, such as those in which vLLM holds a GPU, and waiting for their memory."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

_WAIT_SECONDS = 60


def kill_and_wait(processes: Iterable[psutil.Process]) -> None:
    """Kill processes, and return once their memory is free, or after a minute."""
    doomed = list(processes)
    for process in doomed:
        with suppress(psutil.Error):
            process.kill()
    deadline = time.monotonic() + _WAIT_SECONDS
    while any(map(holds_memory, doomed)) and time.monotonic() < deadline:
        time.sleep(0.02)


def holds_memory(process: psutil.Process) -> bool:
    """Linux calls it a zombie once its main thread ends, while others still hold its memory."""
    try:
        ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return process.is_running() and not ended
    except psutil.Error:
        return False


def with_descendants(processes: Iterable[psutil.Process]) -> set[psutil.Process]:
    """These processes, and all that they have started."""
    found = set(processes)
    for process in list(found):
        with suppress(psutil.Error):
            found.update(process.children(recursive=True))
    return found


def group_members(group: int) -> list[psutil.Process]:
    """The processes of a process group."""
    members = []
    for process in psutil.process_iter():
        with suppress(OSError):
            if os.getpgid(process.pid) == group:
                members.append(process)
    return members
