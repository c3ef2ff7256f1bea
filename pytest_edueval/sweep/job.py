"""One checkpoint's pytest process, and what came of it."""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_edueval.core.errors import DataError, SaveError
from pytest_edueval.core.lifeline import Lifeline
from pytest_edueval.report.overview import about_of
from pytest_edueval.report.publishing import STEP_SUMMARY
from pytest_edueval.report.text import one_line
from pytest_edueval.results.loading import SavedRun, load_run
from pytest_edueval.results.saved import RESULTS
from pytest_edueval.running.gpus import VISIBLE
from pytest_edueval.sweep.checkpoints import Checkpoint

_LOG = "pytest.log"
_LONGEST_REASON = 300


@dataclass(frozen=True)
class JobResult:
    """A checkpoint has either a saved run, or a reason why it has none."""

    checkpoint: Checkpoint
    exit_code: int
    log: Path
    run: SavedRun | None
    reason: str = ""


class Job:
    """Starts pytest when it is made. The sweep calls `result` until there is one, then `close`.

    The process does not outlive the sweep, however that ends, so that a sweep which is started
    again never works beside the last one.
    """

    def __init__(
        self, checkpoint: Checkpoint, folder: Path, arguments: Sequence[str], gpus: Sequence[str]
    ) -> None:
        self._checkpoint, self._folder = checkpoint, folder
        self._earlier_results = _identity_of(folder / RESULTS)
        own = {"model": checkpoint.spec, "name": checkpoint.name, "out": folder}
        own |= {} if checkpoint.step is None else {"step": checkpoint.step}
        environment = {name: value for name, value in os.environ.items() if name != STEP_SUMMARY}
        if gpus:
            distinct = list(dict.fromkeys(gpus))
            environment[VISIBLE] = ",".join(distinct)
            own["gpus"] = ",".join(str(distinct.index(gpu)) for gpu in gpus)
        flags = [f"--edueval-{flag}={value}" for flag, value in own.items()]
        try:
            folder.mkdir(parents=True, exist_ok=True)
            log = (folder / _LOG).open("wb")
        except OSError as error:
            raise SaveError(f"cannot write in {folder}: {error.strerror}.") from None
        self._lifeline = Lifeline()
        with log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "pytest", "--color=no", *flags, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                env=environment,
            )
        self._lifeline.hold(self._process.pid)

    def result(self) -> JobResult | None:
        """None while the process runs."""
        exit_code, log = self._process.poll(), self._folder / _LOG
        if exit_code is None:
            return None
        run = self._saved_run()
        if run and run.status == "finished" and any(own.metrics for own in run.scores.values()):
            return JobResult(self._checkpoint, exit_code, log, run)
        reason = one_line(_reason(exit_code, run, log), _LONGEST_REASON).rstrip(".")
        return JobResult(self._checkpoint, exit_code, log, None, reason)

    def close(self) -> None:
        """Kill what is left of the process, and wait until its GPUs are free."""
        self._lifeline.cut()
        self._process.kill()
        self._process.wait()

    def _saved_run(self) -> SavedRun | None:
        """What an earlier sweep left in the folder says nothing of this one."""
        if _identity_of(self._folder / RESULTS) != self._earlier_results:
            with suppress(DataError):
                return load_run(self._folder)
        return None


def _identity_of(file: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = file.stat()
        return status.st_ino, status.st_mtime_ns
    return None


def _reason(exit_code: int, run: SavedRun | None, log: Path) -> str:
    if exit_code < 0:
        return f"its process was killed by signal {-exit_code}"
    if run:
        errors = (line["error"] for line in run.lines.values() if line.get("error"))
        return next(errors, None) or "; ".join(about_of(run).problems) or "no item has a score"
    output = log.read_text(encoding="utf-8", errors="replace")
    _, found, message = output.partition("ERROR: ")
    if found:
        # pytest's own usage errors repeat its synopsis before they come to the point.
        return message.split(": error: ", 1)[-1].split("\n\n")[0].split("\n  inifile:")[0]
    last = output.strip().rsplit("\n", 1)[-1].strip("= ")
    return f"pytest saved no run, and ended with the exit status {exit_code} ({last})"
