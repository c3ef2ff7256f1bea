import json

import pytest

from pytest_edueval import DataError, EngineError, Message, Model
from pytest_edueval.core import background
from pytest_edueval.core.requests import Origin
from pytest_edueval.formats.replayable import read_outputs
from tests.support.servers import make_engine

# Each item scores two texts, with a raw reply between them, and then calls a tool.
MIXED = """
import pytest
from pytest_edueval import Attempt, Benchmark, Item, Message

class Mixed(Benchmark):
    name = "mixed"

    def load(self, task, data):
        return [Item(id=str(n), question=str(n), target=True) for n in range(3)]

    async def solve(self, item, model):
        context = await model.render_chat([Message("user", item.question)])
        first = await model.score_text(context, " yes")
        raw = await model.generate(context, raw=True)
        second = await model.score_text(context, " no")
        called = await model.chat(item.question, tools=[{"type": "function"}])
        seen = [first, raw.text, second, called.tool_calls, called.details, called.output_tokens]
        return Attempt(repr(seen), details={"timed": called.seconds is not None})

@pytest.mark.evaluate(Mixed())
def test_mixed(item, attempt):
    assert attempt.answer
"""
ENGINE = """
import pytest
from pytest_edueval import Engine, Reply
from pytest_edueval.core.messages import ToolCall
from pytest_edueval.core.requests import TextScore

class Able(Engine):
    def supports(self, capability):
        return True

    async def render_chat(self, request):
        return "<user>" + request.messages[0].content

    async def score_text(self, request):
        size = len(request.continuation)
        return TextScore(-size / 3, size == 4, size, prompt_tokens=9, truncated=size == 3)

    async def generate(self, request):
        if not request.tools:
            return Reply(" <think>a</think> b ")
        calls = ToolCall("add", {"a": 1}, id="one"), ToolCall("add", id="two", unparsed="{a")
        return Reply("", tool_calls=calls, details={"sources": ["x"]}, output_tokens=5)

@pytest.fixture(scope="session")
def edueval_engine():
    return Able()
"""


@pytest.fixture
def model_for(tmp_path):
    def make(**record):
        (file := tmp_path / "outputs.jsonl").write_text(json.dumps({"id": "q", **record}))
        return Model(make_engine(f"replay:{file}"), origin=Origin("any", "q"))

    return make


def test_a_saved_run_and_its_spreadsheet_replay_every_kind_of_turn(project):
    project.write("test_mixed.py", MIXED)
    conftest = project.write("conftest.py", ENGINE)
    first = project.run("test_mixed.py")
    assert first.status == 0, first.text
    conftest.unlink()
    assert project.edueval("export", first.folder, "--format=csv")[0] == 0
    for source in (first.folder, first.folder / "export" / "csv" / "items.csv"):
        again = project.run("test_mixed.py", f"--edueval-model=replay:{source}")
        assert [line["answer"] for line in again.lines] == [line["answer"] for line in first.lines]
        assert not any(line["details"]["timed"] for line in again.lines)


def test_a_record_lists_log_likelihoods_in_order_beside_its_output(model_for):
    model = model_for(logprobs=[-1.5, -2], is_greedy=[False, True], output="A\nB")
    first = background.wait_for(model.score_text("Q", " a"))
    reply = background.wait_for(model.generate("Q", raw=True, stop="\n"))
    second = background.wait_for(model.score_text("Q", " b"))
    assert (first.logprob, first.is_greedy, reply.text) == (-1.5, False, "A")
    assert (second.logprob, second.is_greedy) == (-2, True)
    with pytest.raises(EngineError, match="no log-likelihood 3 for q"):
        background.wait_for(model.score_text("Q", " c"))


def test_a_record_without_an_output_is_not_an_empty_reply(model_for):
    assert background.wait_for(model_for(logprobs=-3).score_text("", "text")).logprob == -3
    with pytest.raises(EngineError, match='no "output"'):
        background.wait_for(model_for(logprobs=[-3]).generate("Q"))


def test_a_score_of_another_text_is_an_error(model_for):
    saved = {"output": "", "logprobs": [-1], "continuation": " Paris"}
    assert background.wait_for(model_for(**saved).score_text("Q", "Paris")).logprob == -1
    with pytest.raises(EngineError, match="scored ' Paris' where this item has ' Rome'"):
        background.wait_for(model_for(**saved).score_text("Q", " Rome"))


def test_a_record_may_have_calls_in_openais_form_and_details(model_for):
    calls = [
        {"id": "c1", "function": {"name": "add", "arguments": '{"a": 1}'}},
        {"name": "now"},
    ]
    model = model_for(tool_calls=calls, details={"page": 3})
    reply = background.wait_for(model.generate([Message("user", "Q")]))
    assert [(c.name, c.arguments) for c in reply.tool_calls] == [("add", {"a": 1}), ("now", {})]
    assert [len(call.id) for call in reply.tool_calls] == [2, 9]
    assert (reply.text, reply.details, reply.seconds) == ("", {"page": 3}, None)


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({}, "no 'output' key"),
        ({"logprobs": [[-1, True]]}, '"logprobs" must be a list of numbers'),
        ({"logprobs": [-1, -2], "is_greedy": True}, "for each of 2"),
        ({"output": "", "tool_calls": ["add"]}, 'needs a "name"'),
    ],
)
def test_a_bad_record_is_refused_with_its_line(tmp_path, record, words):
    (file := tmp_path / "outputs.jsonl").write_text(json.dumps({"id": "q", **record}))
    with pytest.raises(DataError, match=f"line 1: .*{words}"):
        read_outputs(file)


def test_a_guessed_encoding_is_a_note(tmp_path):
    (file := tmp_path / "old.csv").write_bytes("id;output\nq;答案是一，不是二。\n".encode("gbk"))
    engine = make_engine(f"replay:{file}")
    reply = background.wait_for(Model(engine, origin=Origin("any", "q")).generate("Q"))
    assert reply.text == "答案是一，不是二。"
    assert ["read as gb18030" in note for note in engine.run_notes()] == [True]
