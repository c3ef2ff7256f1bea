"""Putting one reply through a ZeroEval benchmark, and running the suite on the sample data."""

import json

from pytest_edueval import Engine, Item, Reply
from pytest_edueval.core import background
from pytest_edueval.core.records import Key
from pytest_edueval.core.solving import Case, solve

SUITE = "suites/test_zeroeval.py"
REPLIES = "--edueval-model=replay:fixtures/replies/zeroeval.jsonl"
PROTOCOLS = ("robust", "published", "published-2024-08")
GRID = {
    "House 1": {"Name": "eric", "Nationality": "brit"},
    "House 2": {"Name": "alice", "Nationality": "dane"},
}


class Says(Engine):
    def __init__(self, reply, name):
        self._reply, self._name = reply, name

    @property
    def name(self):
        return self._name

    async def generate(self, request):
        return self._reply


def attempt(benchmark, reply, target=None, *, model="model", cut_off=False, **fields):
    item = Item(**{"id": "x", "question": "What is it?", "target": target, **fields})
    engine = Says(Reply(reply, cut_off=True) if cut_off else reply, model)
    case = Case(Key(benchmark.name, benchmark.name, item.id), benchmark, item)
    return background.wait_for(solve(case, engine, seed=0))


def as_json(answer, key="answer"):
    return f"```json\n{json.dumps({'reasoning': 'Because.', key: answer}, indent=4)}\n```"
