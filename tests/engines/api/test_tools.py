"""Tool calls in both protocols. The SDKs' own types check what is sent and what is scripted."""

import json
import threading

import pytest
from anthropic.types import MessageParam, ToolParam, ToolUseBlock
from openai.types.chat import (
    ChatCompletionFunctionToolParam,
    ChatCompletionMessageFunctionToolCall,
    ChatCompletionMessageParam,
)
from pydantic import TypeAdapter

from pytest_edueval import EngineError, FatalEngineError, Message
from pytest_edueval.core.hashing import plain
from pytest_edueval.core.messages import ToolCall
from tests.support.servers import completion, error, message

PARAMETERS = {"type": "object", "properties": {"n": {"type": "integer"}}}
DOUBLE = {"type": "function", "function": {"name": "double", "parameters": PARAMETERS}}
SUITE = f"""
import pytest
from pytest_edueval import Attempt, Benchmark, Item, Message

class Doubling(Benchmark):
    name = "doubling"

    def load(self, task, data):
        return [Item(id=str(n), question=str(n), target=f"{{2 * n}} 0") for n in range(3)]

    async def solve(self, item, model):
        chat = [Message("user", item.question)]
        while (reply := await model.generate(chat, tools=[{DOUBLE!r}])).tool_calls:
            chat.append(Message("assistant", reply.text, tool_calls=reply.tool_calls))
            for call in reply.tool_calls:
                chat.append(Message("tool", str(2 * call.arguments["n"]), tool_call_id=call.id))
        return Attempt(reply.text)

@pytest.mark.evaluate(Doubling())
def test_doubling(item, attempt):
    assert attempt.answer == item.target
"""
THOUGHT = {"type": "thinking", "thinking": "Use the tool.", "signature": "signed"}
SIGNED = {"google": {"thought_signature": "signed"}}


def function_call(arguments, id_="call_1", **more):
    function = {"name": "double", "arguments": arguments}
    return {"id": id_, "type": "function", "function": function, **more}


def openai_model(asked):
    """Calls the tool twice, and then repeats both results. Its ids are never the same."""
    messages = asked.body["messages"]
    if len(messages) > 1:
        return completion(asked, " ".join(each["content"] for each in messages[2:]))
    calls = [
        function_call(json.dumps({"n": n}), f"call_{at}_{asked.at}", extra_content=SIGNED)
        for at, n in enumerate([int(asked.prompt), 0])
    ]
    calls = [ChatCompletionMessageFunctionToolCall(**call).to_dict() for call in calls]
    return completion(asked, None, finish="tool_calls", tool_calls=calls, reasoning_content="Hm.")


def anthropic_model(asked):
    if len(asked.body["messages"]) > 1:
        return message(" ".join(result["content"] for result in asked.prompt))
    calls = [
        ToolUseBlock(type="tool_use", id=f"toolu_{at}_{asked.at}", name="double", input={"n": n})
        for at, n in enumerate([int(asked.prompt), 0])
    ]
    return message(THOUGHT, *(call.to_dict() for call in calls), stop_reason="tool_use")


def conform(values, kind):
    adapter = TypeAdapter(list[kind])
    # Fields that are typed as iterables are checked only when they are walked.
    return adapter.dump_json(adapter.validate_python(values), warnings=False)


def test_a_loop_of_calls_is_batched_cached_and_replayed(project, server, kind):
    all_three = threading.Barrier(3, timeout=20)

    def respond(asked):
        all_three.wait()
        return openai_model(asked) if kind == "openai" else anthropic_model(asked)

    server.respond = respond
    project.write("test_doubling.py", SUITE)
    first = project.run("test_doubling.py", *server.options(kind, revision="v1"))
    assert (set(first.outcomes.values()), len(server.asked)) == ({"right"}, 6), first.text

    body = server.asked[-1].body
    _, said, *results = body["messages"]
    if kind == "openai":
        assert conform(body["messages"], ChatCompletionMessageParam)
        assert conform(body["tools"], ChatCompletionFunctionToolParam)
        assert [c["id"] for c in said["tool_calls"]] == [r["tool_call_id"] for r in results]
        assert (said["reasoning_content"], said["tool_calls"][1]["extra_content"]) == (
            "Hm.",
            SIGNED,
        )
    else:
        assert conform(body["messages"], MessageParam)
        assert conform(body["tools"], ToolParam)
        assert body["tools"] == [{"name": "double", "input_schema": PARAMETERS}]
        thought, *calls = said["content"]
        [answers] = results
        assert [c["id"] for c in calls] == [r["tool_use_id"] for r in answers["content"]]
        assert thought == THOUGHT

    cached = project.run("test_doubling.py", *server.options(kind, revision="v1"))
    replayed = project.run("test_doubling.py", f"--edueval-model=replay:{first.folder}")
    assert first.outcomes == cached.outcomes == replayed.outcomes
    assert len(server.asked) == 6


@pytest.mark.parametrize(
    ("said", "arguments", "unparsed"),
    [
        ({"tool_calls": [function_call({"n": 1})]}, {"n": 1}, None),
        ({"tool_calls": [function_call('{"n": ')]}, {}, '{"n": '),
        ({"tool_calls": [function_call("")]}, {}, None),
        ({"tool_calls": [{"type": "custom", "custom": {"name": "double", "input": "2"}}]}, {}, "2"),
        ({"function_call": {"name": "double", "arguments": '{"n": 1}'}}, {"n": 1}, None),
    ],
)
def test_no_call_is_dropped(server, connect, said, arguments, unparsed):
    server.respond = lambda asked: completion(asked, None, **said)
    [call] = connect().ask("Q", tools=[DOUBLE], stop="\n").tool_calls
    assert (call.name, call.arguments, call.unparsed) == ("double", arguments, unparsed)
    [asked] = server.asked
    assert (asked.path, "stop" in asked.body) == ("/v1/chat/completions", False)


def test_calls_without_ids_get_distinct_ones_that_a_rerun_repeats(server, connect):
    server.respond = lambda asked: completion(asked, "", tool_calls=[function_call("{}", None)] * 2)
    first, again = ([c.id for c in connect().ask("Q", tools=[DOUBLE]).tool_calls] for _ in "12")
    assert (first, len(set(first))) == (again, 2)


def test_a_call_that_is_announced_and_missing_is_an_error(server, connect, kind):
    server.respond = lambda asked: (
        completion(asked, "", finish="tool_calls") | message(stop_reason="tool_use")
    )
    with pytest.raises(EngineError, match="with a tool call, and sent none"):
        connect(kind).ask("Q", tools=[DOUBLE])


def test_a_schema_without_its_wrapper_means_the_same(server, connect, kind):
    engine = connect(kind)
    for tool in (DOUBLE, DOUBLE["function"], {"type": "function", **DOUBLE["function"]}):
        engine.ask("Q", tools=[tool])
    assert all(asked.body == server.asked[0].body for asked in server.asked)


def test_a_transcript_keeps_the_text_beside_its_calls(server, connect):
    call = ToolCall("double", {"n": 1}, id="a")
    chat = [Message("user", "Q"), Message("assistant", "Wait.", tool_calls=(call,))]
    server.respond = lambda asked: message("2")
    connect("anthropic").ask([*chat, Message("tool", "2", tool_call_id="a")], tools=[DOUBLE])
    blocks = server.asked[0].body["messages"][1]["content"]
    assert [block["type"] for block in blocks] == ["text", "tool_use"]


def test_one_items_bad_schema_does_not_stop_the_run(server, connect):
    server.respond = lambda asked: error(400, "Invalid schema.", param="tools[0].function")
    with pytest.raises(EngineError, match="Invalid schema") as raised:
        connect().ask("Q", tools=[DOUBLE])
    assert not isinstance(raised.value, FatalEngineError)


def test_a_key_does_not_get_out_in_a_call(server, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789")
    call = function_call('{"n": ["sk-0123456789"]}', extra_content="sk-0123456789")
    server.respond = lambda asked: completion(asked, "", tool_calls=[call])
    assert "sk-0123" not in str(plain(connect().ask("Q", tools=[DOUBLE])))
