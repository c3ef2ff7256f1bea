"""How long a run of one task of lm-evaluation-harness takes to make its first request.

The time is from the start of the command, with an engine that has nothing to load. Each task's
rows in DATA/hub are repeated to the size of the Hub's test split, since every prompt is built
before the first is sent. Last, a run of another suite is checked for imports of lm-eval.
"""

import argparse
import gzip
import json
import shutil
import statistics
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from commands import PYTEST, ROOT, measure

sys.path.insert(0, str(ROOT))
from pytest_edueval.data.tables import read_records

# Each task's examples, and the number of rows that it scores on the Hub.
TASKS = {
    "arc_challenge": (25, "allenai/ai2_arc/ARC-Challenge/test", 1172),
    "gsm8k": (5, "openai/gsm8k/main/test", 1319),
    "hellaswag": (10, "Rowan/hellaswag/*/validation", 10042),
    "ifeval": (0, "google/IFEval/*/train", 541),
}
CONFTEST = """
import os, resource, time
from pathlib import Path
import pytest
from pytest_edueval import Engine

class Stopwatch(Engine):
    async def generate(self, request):
        usage = resource.getrusage(resource.RUSAGE_SELF)
        Path("first.txt").write_text(f"{time.time()} {usage.ru_utime + usage.ru_stime}")
        os._exit(0)

    score_text = generate

@pytest.fixture(scope="session")
def edueval_engine():
    return Stopwatch()
"""


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=lambda path: Path(path).resolve(), metavar="DATA")
    add("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    add("--repeats", type=int, default=3, help="after a first run, which is not counted")
    return parser.parse_args()


def write_at_full_size(hub: Path, split: str, size: int, folder: Path) -> None:
    """Copy the data set that has this split, with the split's rows repeated."""
    [source] = hub.glob(f"{split}.jsonl.gz")
    target = folder / source.relative_to(hub)
    shutil.copytree(source.parents[1], target.parents[1], copy_function=shutil.copyfile)
    rows = islice(cycle(row for _, row in read_records(source)), size)
    target.write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))


def first_request(task: str, shots: int, folder: Path) -> tuple[float, float]:
    """The seconds until it, on the clock and of CPU."""
    options = [f"--edueval-task={task}", f"--edueval-set=*.shots={shots}", "--edueval-data=."]
    offline = {"HF_DATASETS_OFFLINE": "1", "HF_DATASETS_CACHE": str(folder / "datasets")}
    start = time.time()
    measure([*PYTEST, *options], folder, offline)
    end, cpu_seconds = map(float, (folder / "first.txt").read_text().split())
    return end - start, cpu_seconds


def imports_lm_eval(folder: Path) -> bool:
    """Whether a run of MMLU does, with every suite collected."""
    fixtures = ROOT / "fixtures"
    options = ["-k", "mmlu/", f"--edueval-data={fixtures}", "--collect-only", "-s"]
    measure([*PYTEST, ROOT / "suites", *options], folder, {"PYTHONPROFILEIMPORTTIME": "1"})
    return " lm_eval\n" in (folder / "command.log").read_text()


def main() -> None:
    args = read_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "conftest.py").write_text(CONFTEST)
        for task in args.tasks:
            shots, split, size = TASKS[task]
            write_at_full_size(args.data / "hub", split, size, folder / "hub")
            runs = [first_request(task, shots, folder) for _ in range(1 + args.repeats)]
            seconds, cpu_seconds = map(statistics.median, zip(*runs[1:], strict=True))
            print(
                f"{task}, {shots} examples, {size:,} items: {seconds:.1f} s "
                f"({cpu_seconds:.1f} s of CPU)",
                flush=True,
            )
        print(f"a run of MMLU imports lm-eval: {imports_lm_eval(folder)}")


if __name__ == "__main__":
    main()
