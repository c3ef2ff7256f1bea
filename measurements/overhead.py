"""What the plugin itself costs: whole commands beside bare pytest, with no model's time in them."""

import argparse
import json
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from commands import PYTEST, ROOT, Cost, measure

from pytest_edueval.benchmarks import mmlu
from pytest_edueval.core.benchmark import outline_of

EMPTY = """
import pytest

@pytest.mark.parametrize("n", range({count}))
def test_empty(n):
    pass
"""
NUMBERS = """
import pytest
from pytest_edueval import Attempt, Benchmark, Item

class Numbers(Benchmark):
    name = "numbers"

    def load(self, task, data):
        return [Item(id=str(n), question=f"Say {{n}}.", target=str(n)) for n in range({count})]

    async def solve(self, item, model):
        return Attempt((await model.chat(item.question)).text)

@pytest.mark.evaluate(Numbers())
def test_numbers(item, attempt):
    assert attempt.answer == item.target
"""
INSTANT = """
import os, time
import pytest
from pytest_edueval import Engine

class Instant(Engine):
    concurrency = 512

    def fingerprint(self):
        return "instant"

    async def start(self):
        with open("first-request", "w") as file:
            print(time.time(), file=file)

    async def score_options(self, request):
        return [-1.0, -2.0, -3.0, -4.0]

@pytest.fixture(scope="session")
def edueval_engine():
    return Instant()
"""


def median(repeats: int, folder: Path, *commands: list) -> list[Cost]:
    """The commands take turns, so that a drift in the machine's speed touches them alike."""
    rounds = [[measure([*PYTEST, *each], folder) for each in commands] for _ in range(repeats)]
    return [
        Cost(*map(statistics.median, zip(*costs, strict=True)))
        for costs in zip(*rounds, strict=True)
    ]


def write_replies(path: Path, outputs: dict[str, str]) -> str:
    path.write_text("".join(json.dumps({"id": k, "output": v}) + "\n" for k, v in outputs.items()))
    return f"--edueval-model=replay:{path}"


def instant_suites(folder: Path) -> Path:
    """A copy of the suites, with an engine that answers at once."""
    suites = shutil.copytree(ROOT / "suites", folder / "suites")
    (suites / "conftest.py").write_text(INSTANT)
    return suites


def idle(folder: Path, data: Path) -> None:
    (folder / "test_one.py").write_text(EMPTY.format(count=1))
    bare, ours = median(21, folder, ["-p", "no:edueval", "test_one.py"], ["test_one.py"])
    print(f"a run without benchmarks: {1000 * (ours.seconds - bare.seconds):+.0f} ms on {bare}")


def replayed(folder: Path, data: Path) -> None:
    tasks = outline_of(mmlu()).tasks
    ids = [f"{task.name}-{row}" for task in tasks for row in range(task.size)]
    (folder / "test_empty.py").write_text(EMPTY.format(count=len(ids)))
    replies = write_replies(folder / "replies.jsonl", dict.fromkeys(ids, "Answer: C"))
    replay = [ROOT / "suites/test_mmlu.py", f"--edueval-data={data}", replies]
    suite = instant_suites(folder) / "test_mmlu.py"
    cached = [suite, f"--edueval-data={data}", "--edueval-cache=cache"]
    measure([*PYTEST, *cached], folder)
    (folder / "first-request").unlink()
    bare, ours, again = median(3, folder, ["-p", "no:edueval", "test_empty.py"], replay, cached)
    assert not (folder / "first-request").exists()
    print(f"{len(ids):,} empty tests: {bare}")
    print(f"MMLU replayed: {ours}; {ours.seconds / bare.seconds:.2f} times the empty tests")
    print(f"MMLU cached: {again}; {again.seconds / ours.seconds:.2f} times the replay")


def scaling(folder: Path, data: Path) -> None:
    costs = []
    for count in (14_000, 140_000):
        (folder / f"test_{count}.py").write_text(NUMBERS.format(count=count))
        half_wrong = {str(n): str(n - n % 2) for n in range(count)}
        replay = write_replies(folder / "replies.jsonl", half_wrong)
        costs += median(1, folder, [f"test_{count}.py", replay])
        print(f"{count:,} replayed items: {costs[-1]}")
    print(f"  {costs[1].seconds / costs[0].seconds:.1f} times as long")


def first_request(folder: Path, data: Path) -> None:
    command = [instant_suites(folder), "-k", "mmlu/virology", f"--edueval-data={data}"]
    waits = []
    for _ in range(5):
        start = time.time()
        measure([*PYTEST, *command, "--edueval-no-cache"], folder)
        waits.append(float((folder / "first-request").read_text()) - start)
    print(f"one subject out of all suites: first request after {statistics.median(waits):.2f} s")


def main() -> None:
    parts = {part.__name__: part for part in (idle, replayed, scaling, first_request)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="as for --edueval-data")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    for name in args.only:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch), args.data.resolve())


if __name__ == "__main__":
    main()
