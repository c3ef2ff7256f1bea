"""The real SDK, against a server that holds requests to the documented protocol."""

import pytest

from pytest_edueval import FatalEngineError, Message
from pytest_edueval.conformance import EngineConformance
from tests.support.project import MMLU, SAMPLE
from tests.support.servers import error, message

KEY = "sk-ant-only-for-this-test"
FIELDS = {
    "model",
    "max_tokens",
    "messages",
    "system",
    "stop_sequences",
    "output_config",
    "thinking",
}


def strictly(answer):
    def respond(asked):
        body, headers = asked.body, asked.headers
        if (headers.get("x-api-key") or headers["authorization"].removeprefix("Bearer ")) != KEY:
            return error(401, "invalid x-api-key", type="authentication_error")
        if asked.path != "/v1/messages" or body["model"] != "served":
            return error(404, f"model: {body['model']}", type="not_found_error")
        samples = headers["anthropic-version"] == "2023-06-01"
        allowed = FIELDS | ({"temperature", "top_p"} if samples else set())
        problems = [f"{field}: Extra inputs are not permitted" for field in set(body) - allowed]
        if "max_tokens" not in body:
            problems.append("max_tokens: Field required")
        if any(each["role"] not in ("user", "assistant") for each in body["messages"]):
            problems.append("messages: Unexpected role")
        if any(stop.isspace() for stop in body.get("stop_sequences", ())):
            problems.append("each stop sequence must contain non-whitespace")
        return error(400, problems[0], type="invalid_request_error") if problems else answer

    return respond


@pytest.fixture(autouse=True)
def protocol(server, monkeypatch, no_vendor):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    server.respond = strictly(message("Answer: B"))


def test_mmlu_runs_as_a_chat(project, server):
    settings = "--edueval-set=mmlu.protocol=chat", "--edueval-set=mmlu.system=Be brief."
    ran = project.run(MMLU, SAMPLE, *server.options("anthropic"), *settings)
    assert ran.status == 0, ran.text
    assert {line["outcome"] == "right" for line in ran.lines if line["target"] == "B"} == {True}
    assert {line["outcome"] for line in ran.lines if line["target"] != "B"} == {"wrong"}
    assert {(a.body["system"], a.body["temperature"]) for a in server.asked} == {("Be brief.", 0)}


def test_scoring_options_says_which_protocol_to_use(project, server):
    ran = project.run(MMLU, SAMPLE, *server.options("anthropic"))
    assert (ran.status, server.asked) == (pytest.ExitCode.USAGE_ERROR, [])
    assert "--edueval-set mmlu.protocol=chat" in ran.text


def test_thinking_is_kept_apart_and_cached_tokens_are_counted(server, connect):
    thought = {"type": "thinking", "thinking": "a\n\nb", "signature": "x"}
    hidden = {"type": "redacted_thinking", "data": "x"}
    server.respond = strictly(message(thought, hidden, "9\n\nNext", cache_read_input_tokens=90))
    extra = {"thinking": {"type": "adaptive"}, "output_config": {"format": None}}
    engine = connect("anthropic", reasoning_effort="high", extra_body=extra, omit="temperature")
    reply = engine.ask("Q", stop=["\n\n", "END"])
    assert (reply.reasoning, reply.text, reply.prompt_tokens) == ("a\n\nb", "9", 97)
    [asked] = server.asked
    assert asked.body["output_config"] == {"effort": "high", "format": None}
    assert asked.body["stop_sequences"] == ["END"]


@pytest.mark.parametrize("reason", ["max_tokens", "model_context_window_exceeded"])
def test_running_out_of_tokens_is_cut_off(server, connect, reason):
    server.respond = strictly(message(stop_reason=reason))
    reply = connect("anthropic").ask([Message("user", "Q")])
    assert (reply.text, reply.cut_off, reply.output_tokens) == ("", True, 3)


@pytest.mark.parametrize(
    ("sampling", "lacking"),
    [({"repetition_penalty": 1.1}, "repetition_penalty"), ({"temperature": 0.7}, "seed")],
)
def test_a_setting_that_the_api_lacks_is_an_error_until_omitted(connect, sampling, lacking):
    with pytest.raises(FatalEngineError, match=f"omit={lacking}"):
        connect("anthropic").ask("Q", **sampling)
    assert connect("anthropic", omit=lacking).ask("Q", **sampling).text == "Answer: B"


def test_a_model_that_rejects_temperature_says_how_to_omit_it(server, connect):
    server.respond = lambda asked: error(400, "`temperature` is deprecated for this model.")
    with pytest.raises(FatalEngineError, match="omit=temperature"):
        connect("anthropic").ask("Q")


def test_an_unknown_model_is_fatal(connect):
    with pytest.raises(FatalEngineError, match="model: misspelt"):
        connect("anthropic", "misspelt").ask("Q")


class TestConformance(EngineConformance):
    scores_options = repeatable = False

    @pytest.fixture
    def engine(self, server, connect):
        def respond(asked):
            count = asked.body["max_tokens"]
            answer = message("word " * count, stop_reason="max_tokens", output_tokens=count)
            return strictly(answer)(asked)

        server.respond = respond
        return connect("anthropic")
