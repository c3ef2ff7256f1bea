"""SIGKILL a worker or the controller at a random moment, rerun, and count what was lost."""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from commands import PYTEST
from overhead import NUMBERS

ITEMS = 200
ENGINE = """
import asyncio, os
import pytest
from pytest_edueval import Engine

class Logged(Engine):
    concurrency = 4

    def {identity}(self):
        return "the same"

    async def generate(self, request):
        with open("asked", "a") as log:
            print(request.origin.item_id, os.getpid(), file=log)
        await asyncio.sleep(0.04)
        return str(int(request.origin.item_id) // 2 * 2)

@pytest.fixture(scope="session")
def edueval_engine():
    return Logged()
"""
COMMAND = [*PYTEST, "-n2", "--edueval-cache=cache", "--edueval-out=run"]


def whole_lines(path: Path) -> list[str]:
    return path.read_text().split("\n")[:-1] if path.exists() else []


def start(folder: Path) -> subprocess.Popen:
    return subprocess.Popen(COMMAND, cwd=folder, stdout=subprocess.DEVNULL)


def trial(identity: str, victim: str | None, moment: int) -> tuple[list[str], int]:
    """The final records, and how many finished items were asked again."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "conftest.py").write_text(ENGINE.format(identity=identity))
        (folder / "test_numbers.py").write_text(NUMBERS.format(count=ITEMS))
        process, finished = start(folder), []
        if victim:
            while len(asked := whole_lines(folder / "asked")) < moment:
                time.sleep(0.003)
            finished = whole_lines(folder / "run/items.jsonl")
            worker = int(asked[-1].split()[1])
            os.kill(worker if victim == "worker" else process.pid, signal.SIGKILL)
        status = process.wait()
        # A served model's finished run is not resumed, by design.
        if victim and (status or identity == "fingerprint"):
            if status == 0:  # a finished run's folder is not given up
                shutil.rmtree(folder / "run")
            status = start(folder).wait()
        assert status == 0
        counts = Counter(line.split()[0] for line in whole_lines(folder / "asked"))
        repeats = sum(counts[json.loads(line)["id"]] > 1 for line in finished)
        return sorted(whole_lines(folder / "run/items.jsonl")), repeats


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    args = parser.parse_args()
    undisturbed, _ = trial("fingerprint", None, 0)
    moments, faults = random.Random(0), 0
    for number in range(args.kills):
        victim, identity = (
            ("worker", "controller")[number % 2],
            ("fingerprint", "service")[number // 2 % 2],
        )
        moment = moments.randrange(1, ITEMS - 10)
        records, repeats = trial(identity, victim, moment)
        same = records == undisturbed
        faults += bool(repeats) or not same
        print(f"{victim} at request {moment}, by {identity}: {repeats} asked again, same: {same}")
    print(f"{faults} of {args.kills} kills lost or repeated a finished answer")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
