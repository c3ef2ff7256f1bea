"""The speed-up from eight xdist workers on simulated devices, one of them three times slower."""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

from commands import PYTEST, measure
from overhead import NUMBERS

WORKERS, SLOTS = 8, 8
DEVICE = """
import asyncio, os, time
import pytest
from pytest_edueval import Engine

class Device(Engine):
    concurrency = {slots}

    async def generate(self, request):
        device = os.environ["CUDA_VISIBLE_DEVICES"]
        start = time.time()
        async with SLOTS:
            await asyncio.sleep({latency} * (3 if device == "0" else 1))
        return f"{{device}} {{start}} {{time.time()}}"

SLOTS = asyncio.Semaphore({slots})

@pytest.fixture(scope="session")
def edueval_engine():
    return Device()
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=90, help="of an ideal run")
    parser.add_argument("--latency", type=float, default=0.5, help="of an item, on a fast device")
    args = parser.parse_args()
    items = round(args.seconds * (WORKERS - 1 + 1 / 3) * SLOTS / args.latency)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "conftest.py").write_text(DEVICE.format(slots=SLOTS, latency=args.latency))
        (folder / "test_numbers.py").write_text(NUMBERS.format(count=items))
        gpus = ",".join(map(str, range(WORKERS)))
        command = [*PYTEST, "-nauto", "--edueval-gpus=all", "--edueval-out=run"]
        cost = measure(command, folder, {"CUDA_VISIBLE_DEVICES": gpus})
        lines = (folder / "run/items.jsonl").read_text().splitlines()
    devices, starts, ends = zip(
        *(json.loads(line)["output"].split() for line in lines), strict=True
    )
    busy = max(map(float, ends)) - min(map(float, starts))
    print(f"{len(lines):,} of {items:,} items; by device: {sorted(Counter(devices).items())}")
    print(f"first request to last answer: {busy:.1f} s, {args.seconds / busy:.1%} of ideal")
    print(f"whole command: {cost.seconds:.1f} s, {args.seconds / cost.seconds:.1%} of ideal")


if __name__ == "__main__":
    main()
