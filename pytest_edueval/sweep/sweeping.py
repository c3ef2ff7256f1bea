"""Running the jobs of a sweep, as many at once as there are groups of GPUs.

A sweep keeps no list of what is done. One that is started again runs every checkpoint again, and
the response cache supplies the answers that exist. So no answer is computed twice, and no verdict
is left over from other weights, tests or gates.
"""

import re
import shutil
import time
from collections import deque
from collections.abc import Generator, Sequence
from pathlib import Path

from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.results.saved import new_run_folder
from pytest_edueval.sweep.arguments import SweepArguments
from pytest_edueval.sweep.checkpoints import Checkpoint
from pytest_edueval.sweep.job import Job, JobResult

_POLL_SECONDS = 0.05
_LONGEST_FOLDER_NAME = 100


def sweep_folder(arguments: SweepArguments) -> Path:
    """Where the runs are saved, each in a folder of its own."""
    options = arguments.options
    if options.out and "out" in options.typed:
        return options.out
    return new_run_folder(options.root, "sweep")


def run_sweep(
    checkpoints: Sequence[Checkpoint], arguments: SweepArguments, folder: Path
) -> Generator[JobResult, None, None]:
    """Start the checkpoints in order, and give each one's result as it ends."""
    own_cache = _own_cache(arguments)
    cache = own_cache or arguments.options.cache
    common = [*([f"--edueval-cache={cache}"] if cache else []), *arguments.passed_on]
    waiting, groups = deque(checkpoints), arguments.gpu_groups
    jobs: dict[int, Job] = {}
    all_scored = True
    try:
        while waiting or jobs:
            for place in range(len(groups)):
                if waiting and place not in jobs:
                    checkpoint = waiting.popleft()
                    own = folder / _folder_name(checkpoint)
                    reports = _own_reports(arguments, own)
                    jobs[place] = Job(checkpoint, own, [*reports, *common], groups[place])
            time.sleep(_POLL_SECONDS)
            for place, job in list(jobs.items()):
                result = job.result()
                if result:
                    jobs.pop(place).close()
                    all_scored = all_scored and result.run is not None
                    yield result
    finally:
        for job in jobs.values():
            job.close()
    if own_cache and all_scored:
        shutil.rmtree(own_cache, ignore_errors=True)


def _own_reports(arguments: SweepArguments, folder: Path) -> list[str]:
    """The options that keep each checkpoint from writing over the last one's reports."""
    options, junit = [], arguments.junit
    if arguments.options.html:
        options.append(f"--edueval-html={folder}/report.html")
    if junit:
        options.append(f"--junitxml={junit.with_stem(f'{junit.stem}-{folder.name}')}")
    return options


def _own_cache(arguments: SweepArguments) -> Path | None:
    """Without the shared cache, a sweep keeps its answers only until it has scored everything."""
    options = arguments.options
    if not options.no_cache:
        return None
    if options.out and "out" in options.typed:
        return options.out / ".cache"
    return options.root / ".edueval" / "sweeps" / fingerprint(arguments.passed_on)[:16]


def _folder_name(checkpoint: Checkpoint) -> str:
    """Its name if that is a plain one. Otherwise a digest keeps two similar names apart."""
    plain = re.sub(r"[^\w.-]+", "-", checkpoint.name)[-_LONGEST_FOLDER_NAME:]
    return plain if plain == checkpoint.name else f"{plain}-{fingerprint(checkpoint.name)[:6]}"
