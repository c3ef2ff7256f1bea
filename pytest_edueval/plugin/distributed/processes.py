"""Ending what a worker leaves behind, such as the subprocesses in which vLLM holds a GPU."""

import os
import signal
import time
from contextlib import suppress

_PATIENCE_SECONDS = 60


def lead_own_group() -> int | None:
    """Subprocesses inherit the group, so they can be found after their parent has died."""
    with suppress(AttributeError, OSError):  # Windows has no groups; a session's leader has one
        os.setpgid(0, 0)
    return os.getpid() if hasattr(os, "getpgrp") and os.getpgrp() == os.getpid() else None


def end_group(group: int) -> None:
    """Kill a process group, and wait until its memory is free."""
    try:
        os.killpg(group, signal.SIGKILL)
    except OSError:
        return
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while _has_living_member(group) and time.monotonic() < deadline:
        time.sleep(0.05)


def _has_living_member(group: int) -> bool:
    import psutil

    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getpgid(process.pid) == group and process.status() != psutil.STATUS_ZOMBIE:
                return True
    return False
