"""Servers that people really use, on loopback, with tiny models."""

import shutil
import sys
from importlib.metadata import version
from importlib.util import find_spec

import pytest

from pytest_edueval import FatalEngineError, Message, Model, PromptTooLong, hf
from pytest_edueval.conformance import EngineConformance
from pytest_edueval.core import background
from tests.engines.api.test_tools import DOUBLE
from tests.support.llama_cpp import llama_server, save_gguf
from tests.support.project import MMLU, SAMPLE
from tests.support.servers import model_options, real_server

CHAT = "--edueval-set=mmlu.protocol=chat", "--edueval-set=mmlu.max_tokens=3"
FEW = "--edueval-limit=4", "--edueval-set=mmlu.shots=1"
# A random model writes bytes that are not UTF-8, for which llama.cpp answers 500.
SCORING = {"top_logprobs": 263, "extra_body": {"logit_bias": {"a": 100}}}
# A tool's result ends the prompt, so what a reciting model says next depends on that result.
TOOL_TEMPLATE = """\
{%- for tool in tools or [] %}[offer]{{ tool | tojson }}{% endfor %}
{%- for message in messages %}[{{ message.role }}]{{ message.content or "" }}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
{{- "</tool_call>" }}
{%- endfor %}
{%- if message.role != "tool" %}</s>{% endif %}
{%- endfor %}
{%- if add_generation_prompt and messages[-1].role != "tool" %}[assistant]{% endif %}"""


@pytest.fixture(scope="module")
def llama_folder(tmp_path_factory):
    if not shutil.which("llama-server") or not find_spec("gguf"):
        pytest.skip("needs llama.cpp's llama-server on the PATH, and gguf")
    return tmp_path_factory.mktemp("llama")


@pytest.fixture(scope="module")
def llama_cpp(tiny_checkpoint, llama_folder):
    """It has its default four slots, which share one key-value cache."""
    model = save_gguf(tiny_checkpoint, llama_folder / "tiny.gguf")
    options = "--ctx-size", 512, "--chat-template", "chatml", "--api-key", "EMPTY"
    with llama_server(model, *options) as url:
        yield url


@pytest.fixture(scope="module")
def llama_cpp_with_tools(llama_folder):
    """Its model calls double(n=21), and says "It is 42." if the result ends in 2."""
    from tests.support.models import reciter, save_checkpoint

    call = ["<tool_call>", "\n", '{"name": "double", "arguments": {"n": 21}}', "</tool_call>"]
    checkpoint = save_checkpoint(
        llama_folder / "caller", *reciter(["]", *call], ["2", "It is 42."])
    )
    template = llama_folder / "tools.jinja"
    template.write_text(TOOL_TEMPLATE)
    model = save_gguf(checkpoint, llama_folder / "caller.gguf")
    with llama_server(model, "--chat-template-file", template) as url:
        yield url


def test_llama_cpp_scores_mmlu_as_hf_does(project, llama_cpp, tiny_checkpoint):
    served = model_options("openai:tiny", base_url=llama_cpp, **SCORING)
    ran = project.run(MMLU, SAMPLE, *FEW, *served)
    assert ran.status == 0, ran.text
    expected = project.run(MMLU, SAMPLE, *FEW, f"--edueval-model=hf:{tiny_checkpoint}")
    assert ran.outcomes == expected.outcomes
    for id_, line in expected.items.items():
        assert ran.items[id_]["logprobs"] == pytest.approx(line["logprobs"], abs=0.02)
        assert ran.items[id_]["prompt_tokens"] == line["prompt_tokens"]


def test_llama_cpp_scores_the_same_at_any_concurrency(project, llama_cpp):
    # Each prompt fits the window, and hardly any two of them do.
    command = MMLU, SAMPLE, "--edueval-set=mmlu.shots=2"
    served = model_options("openai:tiny", base_url=llama_cpp, **SCORING)
    alone, crowded = (
        project.run(*command, *served, f"--edueval-model-arg=concurrency={n}") for n in (1, 32)
    )
    assert (alone.status, crowded.status) == (0, 0), crowded.text
    assert ("overflowed" in alone.text, "overflowed" in crowded.text) == (False, True)
    assert crowded.outcomes == alone.outcomes
    for id_, line in alone.items.items():
        assert crowded.items[id_]["prompt_tokens"] == line["prompt_tokens"]
        assert crowded.items[id_]["logprobs"] == pytest.approx(line["logprobs"], abs=0.02)


def test_llama_cpp_calls_a_tool_and_takes_its_result(llama_cpp_with_tools, connect, kind):
    url = llama_cpp_with_tools if kind == "openai" else llama_cpp_with_tools.removesuffix("/v1")
    engine, chat = connect(kind, base_url=url), [Message("user", "What is twice 21?")]
    reply = engine.ask(chat, tools=[DOUBLE], max_tokens=16)
    [call] = reply.tool_calls
    assert (reply.text, call.name, call.arguments) == ("", "double", {"n": 21})
    chat.append(Message("assistant", "", tool_calls=reply.tool_calls))
    chat.append(Message("tool", "42", tool_call_id=call.id))
    reply = engine.ask(chat, tools=[DOUBLE], max_tokens=16)
    assert (reply.text, reply.tool_calls) == ("It is 42.", ())


def test_llama_cpp_scores_even_when_its_likeliest_token_is_part_of_a_character(
    llama_cpp, connect, tiny_checkpoint
):
    served, local = connect(base_url=llama_cpp, top_logprobs=263), hf(tiny_checkpoint)
    assert served.ask("d x", max_tokens=1).text == "\ufffd"
    ours, theirs = (engine.choose("d x", [" A", " B"]).logprobs for engine in (served, local))
    assert ours == pytest.approx(theirs, abs=0.02)


def test_llama_cpp_refusals_are_understood(llama_cpp, connect, monkeypatch):
    with pytest.raises(PromptTooLong):
        connect(base_url=llama_cpp).ask("x" * 3000)
    with pytest.raises(FatalEngineError, match="does not echo"):
        background.wait_for(Model(connect(base_url=llama_cpp)).score_text("x", " y"))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-this-one")
    with pytest.raises(FatalEngineError, match="Check the key in OPENAI_API_KEY"):
        connect(base_url=llama_cpp).ask("x")


class TestOpenAiOnLlamaCpp(EngineConformance):
    tolerance = 0.01

    @pytest.fixture
    def engine(self, llama_cpp, connect):
        letters = {"grammar": "root ::= [a-z]{20}"}
        engine = connect(base_url=llama_cpp, top_logprobs=263, extra_body=letters)
        # Only a request can show that a server does not echo.
        engine.supports = lambda capability: capability != "score_text"
        return engine


@pytest.mark.skipif(not find_spec("uvicorn"), reason="needs fastapi and uvicorn")
@pytest.mark.skipif(version("transformers").startswith("5.0."), reason="it cannot name a model")
def test_transformers_serve_chats_as_hf_does_and_cannot_score(project, tiny_checkpoint):
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", tiny_checkpoint]
    command += ["--device", "cpu", "--dtype", "float32"]
    with real_server(command, project.path / "server.log") as url:
        served = model_options(f"openai:{tiny_checkpoint}", base_url=url, concurrency=2)
        chatted = project.run(MMLU, SAMPLE, *FEW, *CHAT, *served)
        scored = project.run(MMLU, SAMPLE, *FEW, *served)
    assert chatted.status == 0, chatted.text
    expected = project.run(MMLU, SAMPLE, *FEW, *CHAT, f"--edueval-model=hf:{tiny_checkpoint}")
    for field in ("output", "outcome", "prompt_tokens", "output_tokens"):
        assert [line[field] for line in chatted.lines] == [line[field] for line in expected.lines]
    assert scored.status == 1
    assert "ignores the request for log-probabilities" in scored.text
