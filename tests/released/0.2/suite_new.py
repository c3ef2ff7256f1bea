"""A project that uses what 0.2 added, with an engine that needs no weights."""

import os

import pytest

from pytest_edueval import (
    Attempt,
    Benchmark,
    Engine,
    Item,
    Message,
    Metric,
    Program,
    Reply,
    Task,
    TextScore,
    ToolCall,
)
from pytest_edueval.benchmarks import harness, mmlu

ADD = {"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}


class Arithmetic(Engine):
    def fingerprint(self):
        return "released with 0.2"

    def supports(self, capability):
        return capability == "tools" or super().supports(capability)

    async def start(self):
        assert "ONLY_FROM_THE_CACHE" not in os.environ

    async def generate(self, request):
        last = request.prompt[-1]
        if last.role == "tool":
            return Reply(last.content, details={"used": "add"}, output_tokens=1)
        call = ToolCall("add", {"a": int(last.content), "b": 1}, id="call-1")
        return Reply("", tool_calls=(call,), output_tokens=5)

    async def score_options(self, request):
        return [-1.0 - (len(request.prompt) + at) % 4 for at in range(len(request.options))]

    async def score_text(self, request):
        return TextScore(-len(request.continuation) / 4, False, len(request.continuation))


@pytest.fixture(scope="session")
def edueval_engine():
    return Arithmetic()


class Successors(Benchmark):
    name = "successors"
    tasks = (Task("successors", needs=("tools",), needs_sandbox=True),)
    metrics = (Metric("accuracy"), Metric("mcc", aggregate="mcc"))

    def load(self, task, data):
        return [Item(id=str(n), question=str(n), target=n + 1 + (n == 3)) for n in range(4)]

    async def solve(self, item, model):
        chat = [Message("user", item.question)]
        [call] = (await model.generate(chat, tools=[ADD])).tool_calls
        code = "print({a} + {b})".format(**call.arguments)
        done = await model.sandbox.run(Program({"main.py": code}, timeout=60))
        chat.append(Message("assistant", "", tool_calls=(call,)))
        chat.append(Message("tool", done.stdout.strip(), tool_call_id=call.id))
        return Attempt(int((await model.generate(chat, tools=[ADD])).text))


@pytest.mark.evaluate(Successors())
def test_successors(item, attempt, record):
    record(mcc=(item.target % 2, attempt.answer % 2))
    assert attempt.answer == item.target, f"after {attempt.tool_calls[0].name}"


@pytest.mark.evaluate(mmlu(shots=0, subset=12))
def test_mmlu(item, attempt):
    assert attempt.answer == item.target


arc = harness("arc_challenge", shots=1)


@pytest.mark.evaluate(arc)
def test_arc(item, attempt, record):
    scores = arc.scores(item, attempt)
    record(**scores)
    assert scores["acc"]
