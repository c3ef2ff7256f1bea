"""How many requests a second the `openai` engine sends, beside release 0.1 in the same run.

Each trial is a whole pytest command, with the cache on and its results saved. The server runs in
this process, has a fixed latency and a fixed number of slots, and queues what it has no slot for.
At a latency of 0, our own CPU is the limit. Otherwise the ideal is `slots / latency` a second.

With one request an item, most of our CPU goes to pytest's own work for each test. So there is
also a trial with many requests an item, which shows the engine and its cache nearly alone, and one
of plain pytest with empty tests, which no engine could outrun.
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
MANY_TURNS = 50
EMPTY_SUITE = """
import pytest

@pytest.mark.parametrize("item", range({size}))
def test_nothing(item):
    pass
"""
SUITE = """
import asyncio
import pytest
from pytest_edueval import Attempt, Benchmark, Item

class Load(Benchmark):
    name = "load"
    size: int = 1
    turns: int = 1

    def load(self, task, data):
        text = "A question of about the length of five-shot MMLU. " * 60
        return [Item(id=str(n), question=f"{text}{n}", target="A") for n in range(self.size)]

    async def solve(self, item, model):
        if self.turns == 1:
            return Attempt((await model.chat(item.question)).text)
        chats = (model.chat(f"{item.question} {turn}") for turn in range(self.turns))
        return Attempt((await asyncio.gather(*chats))[-1].text)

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

# Plugins that are installed only for our own tests would cost more than the requests.
NO_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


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


async def trial(args: argparse.Namespace, source: Path, turns: int, folder: Path) -> Rates:
    """One command, with the package that is in `source`."""
    server = Server(args.slots, args.latency)
    (folder / "test_load.py").write_text(SUITE)
    async with await asyncio.start_server(server.serve, "127.0.0.1", 0, backlog=1024) as listener:
        command = [
            *PYTEST,
            "test_load.py",
            f"-n{args.workers}",
            f"--edueval-set=load.size={args.requests // turns}",
            f"--edueval-set=load.turns={turns}",
            "--edueval-model=openai:fixed",
            f"--edueval-model-arg=base_url=http://127.0.0.1:{listener.sockets[0].getsockname()[1]}",
            f"--edueval-model-arg=concurrency={args.slots}",
        ]
        environment = NO_PLUGINS | {
            "EDUEVAL_HOME": str(folder / "home"),
            "OPENAI_API_KEY": "",
            "NO_PROXY": "127.0.0.1",
            "PYTHONPATH": str(source),
            "PYTEST_PLUGINS": "pytest_edueval.plugin.entry,xdist.plugin",
        }
        cost = await asyncio.to_thread(measure, command, folder, environment)
    assert server.served == args.requests // turns * turns, f"{server.served} requests came"
    seconds = server.last - server.first, cost.seconds, cost.cpu_seconds
    return Rates(*(server.served / each for each in seconds))


def unpack_release(folder: Path) -> Path:
    archive = subprocess.check_output(["git", "archive", RELEASE, "pytest_edueval"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def compare(args: argparse.Namespace, sources: dict[str, Path], turns: int) -> None:
    trials: dict[str, list[Rates]] = {name: [] for name in sources}
    for _ in range(args.repeats):
        for name, source in sources.items():
            with tempfile.TemporaryDirectory() as scratch:
                trials[name].append(asyncio.run(trial(args, source, turns, Path(scratch))))
    print(f"requests a second, with {turns} for each item:")
    for field in Rates._fields:
        old, new = (median(getattr(rates, field) for rates in trials[name]) for name in sources)
        label = field.replace("_", " ")
        print(f"  {label:14} 0.1: {old:6.0f}   now: {new:6.0f}   {new / old:.1f} times")


def plain_pytest_rate(tests: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "test_nothing.py").write_text(EMPTY_SUITE.format(size=tests))
        return tests / measure(PYTEST, Path(scratch), NO_PLUGINS).seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=6000)
    parser.add_argument("--latency", type=float, default=0, help="in seconds")
    parser.add_argument("--slots", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=3, help="the medians are printed")
    parser.add_argument("--workers", type=int, default=0, help="as for pytest's -n")
    parser.add_argument("--turns", type=int, nargs="+", default=[1, MANY_TURNS])
    args = parser.parse_args()
    ideal = f", ideally {args.slots / args.latency:.0f} a second" if args.latency else ""
    print(f"{args.requests:,} requests, {args.slots} at once{ideal}")
    with tempfile.TemporaryDirectory() as release:
        sources = {"0.1": unpack_release(Path(release)), "now": ROOT}
        for turns in args.turns:
            compare(args, sources, turns)
    print(f"plain pytest: {plain_pytest_rate(args.requests):.0f} empty tests a second")


if __name__ == "__main__":
    main()
