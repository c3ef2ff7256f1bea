"""Timing whole commands."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    cpu_seconds: float

    def __str__(self) -> str:
        times = f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU)"
        return f"{times}, {self.peak_mb:,.0f} MB at peak"


def measure(command: list, folder: Path, env: dict[str, str] | None = None) -> Cost:
    """Run a command in `folder`. Its output goes to a log there, and is shown if it fails."""
    log = folder / "command.log"
    start = time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=os.environ | (env or {}),
            stdout=output,
            stderr=subprocess.STDOUT,
        )
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command[0]} exited with {process.returncode}:\n{log.read_text()[-4000:]}")
    peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(seconds, peak_mb, usage.ru_utime + usage.ru_stime)
