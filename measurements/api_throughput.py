"""How full the `openai` engine keeps a server with a fixed latency and a fixed number of slots.

The ideal is `slots / latency` replies a second. The run is a whole pytest command, with the cache
on and its results saved. The server runs in this process, and queues what it has no slot for.
"""

import argparse
import asyncio
import json
import re
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from commands import PYTEST, measure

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
                async with self.slots:
                    await asyncio.sleep(self.latency)
                writer.write(RESPONSE)
                self.last, self.served = time.perf_counter(), self.served + 1
        writer.close()


async def trial(args: argparse.Namespace, latency: float, folder: Path) -> None:
    rounds = round(args.seconds / latency)
    items, ideal = args.slots * rounds, rounds * latency
    server = Server(args.slots, latency)
    (folder / "test_load.py").write_text(SUITE)
    async with await asyncio.start_server(server.serve, "127.0.0.1", 0, backlog=1024) as listener:
        command = [
            *PYTEST,
            "test_load.py",
            f"-n{args.workers}",
            f"--edueval-set=load.size={items}",
            "--edueval-model=openai:fixed",
            f"--edueval-model-arg=base_url=http://127.0.0.1:{listener.sockets[0].getsockname()[1]}",
            f"--edueval-model-arg=concurrency={args.slots}",
        ]
        environment = {"EDUEVAL_HOME": str(folder / "home"), "OPENAI_API_KEY": ""}
        cost = await asyncio.to_thread(measure, command, folder, environment)
    assert server.served == items, f"{server.served} requests for {items} items"
    print(
        f"latency {latency:g} s, {items:,} items, ideally {items / ideal:.0f} a second: "
        f"{ideal / (server.last - server.first):.1%} of that from first request to last, "
        f"{ideal / cost.seconds:.1%} over the whole command",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latencies", type=float, nargs="+", default=[1.0, 0.25])
    parser.add_argument("--slots", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=60, help="the ideal length of each run")
    parser.add_argument("--workers", type=int, default=0, help="as for pytest's -n")
    args = parser.parse_args()
    for latency in args.latencies:
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(trial(args, latency, Path(scratch)))


if __name__ == "__main__":
    main()
