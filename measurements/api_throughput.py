"""How many requests a second the `openai` engine sends, beside release 0.1 in the same run.

Each trial is a whole pytest command, with the cache on and its results saved. The server runs in
this process, has a fixed latency and a fixed number of slots, and queues what it has no slot for.
At a latency of 0, our own CPU is the limit. Otherwise the ideal is `slots / latency` a second.
"""

import argparse
import asyncio
import json
import re
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

from commands import PYTEST, ROOT, measure

RELEASE = "800a525"
SUITE = """
import pytest
from pytest_edueval import Attempt, Benchmark, Item

class Load(Benchmark):
    name = "load"
    size: int = 1

    def load(self, task, data):
        text = "A question of about the length of five-shot MMLU. " * 60
        return [Item(id=str(n), question=f"{text}{n}", target="A") for n in range(self.size)]

    async def solve(self, item, model):
        return Attempt((await model.chat(item.question)).text)

@pytest.mark.evaluate(Load())
def test_load(item, attempt):
    assert attempt.answer == item.target
"""
BODY = json.dumps(
    {
        "choices": [{"message": {"role": "assistant", "content": "A"}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 700, "completion_tokens": 1},
    }
)
HEAD = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(BODY)}"
RESPONSE = f"{HEAD}\r\n\r\n{BODY}".encode()


class Server:
    def __init__(self, slots: int, latency: float) -> None:
        self.slots = asyncio.Semaphore(slots)
        self.latency = latency
        self.first = self.last = 0.0
        self.served = 0

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
                self.first = self.first or time.perf_counter()
                if self.latency:
                    async with self.slots:
                        await asyncio.sleep(self.latency)
                writer.write(RESPONSE)
                self.last, self.served = time.perf_counter(), self.served + 1
        writer.close()


class Rates(NamedTuple):
    """Requests a second."""

    first_to_last: float
    whole_command: float
    of_cpu_time: float


async def trial(args: argparse.Namespace, source: Path, folder: Path) -> Rates:
    """One command, with the package that is in `source`."""
    server = Server(args.slots, args.latency)
    (folder / "test_load.py").write_text(SUITE)
    async with await asyncio.start_server(server.serve, "127.0.0.1", 0, backlog=1024) as listener:
        command = [
            *PYTEST,
            "test_load.py",
            f"-n{args.workers}",
            f"--edueval-set=load.size={args.items}",
            "--edueval-model=openai:fixed",
            f"--edueval-model-arg=base_url=http://127.0.0.1:{listener.sockets[0].getsockname()[1]}",
            f"--edueval-model-arg=concurrency={args.slots}",
        ]
        environment = {
            "EDUEVAL_HOME": str(folder / "home"),
            "OPENAI_API_KEY": "",
            "NO_PROXY": "127.0.0.1",
            "PYTHONPATH": str(source),
            # Plugins that are installed only for our own tests would cost more than the requests.
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_PLUGINS": "pytest_edueval.plugin.entry,xdist.plugin",
        }
        cost = await asyncio.to_thread(measure, command, folder, environment)
    assert server.served == args.items, f"{server.served} requests for {args.items} items"
    seconds = server.last - server.first, cost.seconds, cost.cpu_seconds
    return Rates(*(args.items / each for each in seconds))


def unpack_release(folder: Path) -> Path:
    archive = subprocess.check_output(["git", "archive", RELEASE, "pytest_edueval"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=6000)
    parser.add_argument("--latency", type=float, default=0, help="in seconds")
    parser.add_argument("--slots", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=3, help="the medians are printed")
    parser.add_argument("--workers", type=int, default=0, help="as for pytest's -n")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as release:
        sources = {"0.1": unpack_release(Path(release)), "now": ROOT}
        trials: dict[str, list[Rates]] = {name: [] for name in sources}
        for _ in range(args.repeats):
            for name, source in sources.items():
                with tempfile.TemporaryDirectory() as scratch:
                    trials[name].append(asyncio.run(trial(args, source, Path(scratch))))
    ideal = f", ideally {args.slots / args.latency:.0f}" if args.latency else ""
    print(f"requests a second: {args.items:,} items, {args.slots} at once{ideal}")
    for field in Rates._fields:
        old, new = (median(getattr(rates, field) for rates in trials[name]) for name in sources)
        label = field.replace("_", " ")
        print(f"{label:14} 0.1: {old:6.0f}   now: {new:6.0f}   {new / old:.1f} times")


if __name__ == "__main__":
    main()
