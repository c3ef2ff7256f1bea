import subprocess
import sys

import pytest

from pytest_edueval import FewShot, Model, PromptTooLong, UsageError
from pytest_edueval.cli.main import main
from pytest_edueval.core import background
from tests.support.project import NUMBERS, ROOT
from tests.support.servers import completion, echo, error


def test_only_named_weights_have_a_fingerprint(connect, kind):
    assert connect(kind).fingerprint() is None
    assert connect(kind, revision="a").fingerprint() != connect(kind, revision="b").fingerprint()


def test_named_weights_are_the_same_at_any_address(connect):
    here, there = connect(revision="a"), connect(revision="a", base_url="http://127.0.0.1:1/v1")
    assert here.fingerprint() == there.fingerprint()
    assert here.service() != there.service()


def test_all_that_shapes_an_answer_changes_both_keys(connect):
    variants = [
        {},
        {"name": "other"},
        {"kind": "anthropic"},
        {"reasoning_effort": "low"},
        {"extra_body": {"top_k": 5}},
        {"omit": "temperature"},
        {"endpoint": "chat"},
        {"top_logprobs": 5},
        {"repetition_penalty_field": "repeat_penalty"},
    ]
    engines = [connect(revision="a", **variant) for variant in variants]
    assert len({e.service() for e in engines}) == len({e.fingerprint() for e in engines}) == 9


def test_delivery_and_credentials_change_neither(connect, server, monkeypatch):
    first = connect(revision="a", base_url=f"{server.url}/v1?key=first-0123456789")
    before = first.service(), first.fingerprint(), first.public_settings()
    monkeypatch.setenv("OPENAI_API_KEY", "sk-rotated-0123456789")
    url = f"{server.url}/v1/?key=second-0123456789"
    other = connect(revision="a", base_url=url, concurrency=2, timeout=5, max_retries=0)
    assert (other.service(), other.fingerprint(), other.public_settings()) == before


def test_describing_an_engine_imports_nothing_heavy(server):
    script = f"""
import sys
from tests.support.servers import make_engine
for kind in ("openai", "anthropic"):
    engine = make_engine(kind + ":m", base_url={server.url!r}, revision="a")
    engine.check(), engine.service(), engine.fingerprint(), engine.public_settings()
print(sorted({{"openai", "anthropic", "torch", "transformers"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "[]\n"


def test_a_closed_engine_starts_again(connect):
    engine = connect()
    engine.ask("one")
    background.wait_for(engine.close())
    assert engine.ask("two").text == "two"


def test_examples_are_dropped_until_the_server_takes_the_prompt(server, connect):
    long = error(400, "This model's maximum context length is 4 tokens.")
    server.respond = lambda asked: long if len(asked.prompt) > 4 else echo(asked)
    model = Model(connect())
    reply = background.wait_for(model.generate(FewShot(lambda n: "ex" * n + "Q", 3)))
    assert (reply.text, model.turns[0].dropped_examples) == ("exQ", 2)


def test_a_tokenizer_and_a_length_give_the_room_and_cap_the_budget(
    server, connect, tiny_checkpoint
):
    assert background.wait_for(Model(connect()).room("abc")) is None
    engine = connect(tokenizer=str(tiny_checkpoint), context_length=64)
    assert background.wait_for(Model(engine).room("abc")) == 61
    assert engine.ask("abc", max_tokens=100).capped_at == 61
    with pytest.raises(PromptTooLong, match="needs 65 tokens"):
        engine.ask("x" * 64)
    assert [asked.body["max_tokens"] for asked in server.asked] == [61]


def test_a_length_without_a_tokenizer_is_refused(connect):
    with pytest.raises(UsageError, match="Give both"):
        connect(context_length=64)


def test_a_text_that_may_lose_its_start_is_sent_as_its_last_tokens(
    server, connect, tiny_checkpoint
):
    server.respond = lambda asked: completion(asked, "ok")
    engine = connect(tokenizer=str(tiny_checkpoint), context_length=64)
    assert engine.ask("x" * 100, max_tokens=4, truncate=True).truncated
    assert (len(server.asked[0].prompt), server.asked[0].body["max_tokens"]) == (60, 4)


def test_a_server_that_reads_only_a_part_of_the_prompt_gets_a_note(
    server, connect, tiny_checkpoint
):
    server.respond = lambda asked: completion(asked, "ok", tokens=(200, 1))
    engine = connect(tokenizer=str(tiny_checkpoint), context_length=1000)
    assert engine.ask("x" * 210).notes == ()
    assert "as Ollama does" in engine.ask("x" * 400).notes[0]


def test_a_reply_that_may_outlast_the_timeout_gets_a_note(connect):
    hasty, patient = connect(), connect(timeout=3600)
    for engine in (hasty, patient):
        engine.ask("Q", max_tokens=64_000)
    assert (len(hasty.run_notes()), len(patient.run_notes())) == (1, 0)


def test_shards_that_were_asked_with_another_effort_do_not_merge(project, server, capsys):
    project.write("test_numbers.py", NUMBERS)
    shards = [
        project.run(
            "test_numbers.py",
            f"--edueval-shard={number}/2",
            *server.options(endpoint="chat", reasoning_effort=effort),
        )
        for number, effort in [(1, "high"), (2, "low"), (2, "high")]
    ]
    high, low, same = (str(shard.folder) for shard in shards)
    assert main(["merge", high, low, "--out", "mixed"]) == pytest.ExitCode.USAGE_ERROR
    assert "differ in their model" in capsys.readouterr().err
    assert main(["merge", high, same, "--out", "whole"]) == 0
