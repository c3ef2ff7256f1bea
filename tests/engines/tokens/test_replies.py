"""Reading replies and tool calls, with the real chat templates of today's model families."""

from functools import cache

import pytest

from pytest_edueval import (
    EngineError,
    FatalEngineError,
    GenerateRequest,
    Message,
    OptionScores,
    OptionsRequest,
    Sampling,
)
from pytest_edueval.core.requests import RenderRequest
from pytest_edueval.engines.checkpoints import find_tokenizer
from pytest_edueval.engines.tokens import (
    Codec,
    may_be_within_reasoning,
    parses_tool_calls,
    reading_revision,
)
from tests.support.families import ANSWER, FAMILIES, THOUGHT, Family
from tests.support.models import byte_tokenizer

CHAT = (Message("user", "Is it raining in Oslo?"),)
PARAMETERS = {"city": {"type": "string"}, "days": {"type": "integer"}}
WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "The forecast.",
        "parameters": {"type": "object", "properties": PARAMETERS},
    },
}
CALLS = {
    "gpt-oss": "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant to=functions.weather"
    '<|channel|>commentary json<|message|>{"city": "Oslo", "days": 2}<|call|>',
    "gemma-4": "<|channel>thought\nHm.<channel|>"
    '<|tool_call>call:weather{city:<|"|>Oslo<|"|>,days:2}<tool_call|><|tool_response>',
    "qwen-3.5": "Hm.\n</think>\n\n<tool_call>\n<function=weather>\n<parameter=city>\nOslo\n"
    "</parameter>\n<parameter=days>\n2\n</parameter>\n</function>\n</tool_call><|im_end|>",
    "glm": "Hm.</think><tool_call>weather<arg_key>city</arg_key><arg_value>Oslo</arg_value>"
    "<arg_key>days</arg_key><arg_value>2</arg_value></tool_call><|observation|>",
}
OTHERS = {
    "muse": Family(
        "muse_glimmer", " to=self<|message|>{}<|eom|><|start|>assistant to=user<|message|>{}<|eot|>"
    ),
    "inkling": Family(
        "inkling",
        "<|content_thinking|>{}<|end_message|><|message_model|>"
        "<|content_text|>{}<|end_message|><|content_model_end_sampling|>",
    ),
}
ALL = FAMILIES | OTHERS
# With the table of markers, and with the response template where `trl` has one.
READERS = [(name, False) for name in ALL] + [(name, True) for name in FAMILIES if name != "mistral"]


@cache
def parts(name, parses):
    tokenizer = ALL[name].tokenizer(parses=parses)
    return tokenizer, Codec(tokenizer, window=None, template_args=ALL[name].arguments)


def read(name, parses, written, *, prompt=CHAT, tools=(), ends=(), **sampling):
    """The reply of a model that would write this, given tokens or text, as an engine gets it."""
    tokenizer, codec = parts(name, parses)
    job = codec.for_generation(GenerateRequest(prompt, Sampling(**sampling), tools=tools))
    output = []
    for token in tokenizer.encode(written) if isinstance(written, str) else written:
        output.append(token)
        if token in job.ends or token in ends:
            return codec.reply(job, output, ended=True)
        if codec.has_stopped(job, output):
            break
    return codec.reply(job, output, ended=False)


def call(name, written):
    last = parts(name, True)[0].encode(written)[-1]
    return read(name, True, written, tools=(WEATHER,), ends=[last])


@pytest.mark.parametrize(("name", "parses"), READERS)
class TestEachFamily:
    def test_the_turn_ends_after_the_answer_and_not_after_the_reasoning(self, name, parses):
        reply = read(name, parses, ALL[name].script + "More")
        assert (reply.reasoning, reply.text) == (THOUGHT, ANSWER)
        assert (reply.cut_off, reply.notes) == (False, ())

    def test_a_stop_string_ends_only_the_answer(self, name, parses):
        reply = read(name, parses, ALL[name].form.format(THOUGHT, "B\n\nNext"), stop=("\n\n",))
        assert (reply.reasoning, reply.text, reply.cut_off) == (THOUGHT, "B", False)

    def test_reasoning_that_is_cut_off_is_no_answer(self, name, parses):
        reply = read(name, parses, ALL[name].script.partition("wait")[0])
        assert (reply.reasoning, reply.text, reply.cut_off) == ("Answer: A\n\nNo,", "", True)

    def test_an_unexplained_special_token_gets_a_note(self, name, parses):
        reply = read(name, parses, ALL[name].form.format(THOUGHT, "A<unk>B"))
        assert reply.text == "AB"
        assert "<unk>" in reply.notes[0]


def test_a_marker_that_is_spelled_out_is_text():
    tokenizer, _ = parts("mistral", False)
    spelled = [token for letter in "[/THINK]" for token in tokenizer.encode(letter)]
    written = [*tokenizer.encode("[THINK]A"), *spelled, *tokenizer.encode("?[/THINK]B</s>")]
    reply = read("mistral", False, written)
    assert (reply.reasoning, reply.text) == ("A[/THINK]?", "B")


def test_a_raw_reply_keeps_its_reasoning_and_its_white_space():
    reply = read("glm", True, " A?</think>\nB\n\nC", prompt="Q", raw=True, stop=("\n\n",))
    assert (reply.reasoning, reply.text, reply.cut_off) == ("", " A?</think>\nB", False)


@pytest.mark.parametrize("name", ["qwen-3.5", "deepseek", "glm"])
def test_options_are_not_scored_where_the_template_opens_reasoning(name):
    with pytest.raises(FatalEngineError, match="enable_thinking"):
        parts(name, False)[1].for_scoring(OptionsRequest(CHAT, ("0", "1")))


def test_options_are_scored_once_reasoning_is_turned_off():
    tokenizer, _ = parts("qwen-3.5", False)
    codec = Codec(tokenizer, window=None, template_args={"enable_thinking": False})
    scoring = codec.for_scoring(OptionsRequest(CHAT, ("0", "1")))
    assert list(map(tokenizer.decode, scoring.options)) == ["0", "1"]


@pytest.mark.parametrize("name", CALLS)
def test_a_call_is_parsed_and_its_result_reaches_the_next_prompt(name):
    tokenizer, codec = parts(name, True)
    reply = call(name, CALLS[name])
    [made] = reply.tool_calls
    assert (made.name, made.arguments) == ("weather", {"city": "Oslo", "days": 2})
    assert (reply.reasoning, reply.text, reply.notes) == ("Hm.", "", ())
    assert made.id == call(name, CALLS[name]).tool_calls[0].id != ""

    result = Message("tool", "Drizzle", tool_call_id=made.id)
    chat = (*CHAT, Message("assistant", "", tool_calls=(made,)), result)
    prompt = tokenizer.decode(codec.for_generation(GenerateRequest(chat, tools=(WEATHER,))).prompt)
    assert prompt.count("Oslo") == 2
    assert "Drizzle" in prompt


@pytest.mark.parametrize(
    "written",
    [
        CALLS["gpt-oss"].replace('"days": 2}', '"days'),
        '<|channel|>commentary to=functions.weather<|message|>{"city": "Oslo"}<|call|>',
    ],
    ids=["malformed", "in a form that the template lacks"],
)
def test_a_call_that_cannot_be_parsed_is_not_dropped(written):
    [made] = call("gpt-oss", written).tool_calls
    assert '"city": "Oslo"' in made.unparsed


def test_tools_are_refused_without_a_response_template_or_with_a_plain_prompt():
    with pytest.raises(FatalEngineError, match="response_template"):
        read("qwen-3.5", False, "", tools=(WEATHER,))
    with pytest.raises(EngineError, match="a prompt of messages"):
        read("qwen-3.5", True, "", tools=(WEATHER,), prompt="Q")


def test_a_chat_template_that_ignores_tools_is_an_error():
    with pytest.raises(EngineError, match="leaves out the tool 'weather'"):
        read("deepseek", True, "", tools=(WEATHER,))


def test_a_chat_is_rendered_up_to_the_reply_or_into_it():
    _, codec = parts("mistral", False)
    started = (*CHAT, Message("assistant", "I think"))
    assert codec.render_chat(RenderRequest(CHAT)).endswith("Oslo?[/INST]")
    assert codec.render_chat(RenderRequest(started, continue_last=True)).endswith("]I think")


@pytest.mark.parametrize(
    ("name", "parses", "changed"),
    [
        *((name, False, True) for name in ("gpt-oss", "gemma-4", "mistral", *OTHERS)),
        *((name, False, False) for name in ("qwen-3.5", "deepseek", "glm", None)),
        ("qwen-3.5", True, True),
    ],
)
def test_saved_files_tell_whose_replies_are_read_anew(tmp_path, name, parses, changed):
    (parts(name, parses)[0] if name else byte_tokenizer()).save_pretrained(tmp_path)
    source = find_tokenizer(str(tmp_path), tmp_path)
    assert bool(reading_revision(source, None)) == changed
    assert parses_tool_calls(source, None) == parses


@pytest.mark.parametrize(
    ("name", "prompt", "logprob", "outdated"),
    [
        ("qwen-3.5", CHAT, -20.0, True),
        ("qwen-3.5", CHAT, -1.0, False),
        ("qwen-3.5", "Q", -20.0, False),
        ("mistral", CHAT, -20.0, False),
    ],
)
def test_cached_scores_from_within_reasoning_are_not_used(
    tmp_path, name, prompt, logprob, outdated
):
    parts(name, False)[0].save_pretrained(tmp_path)
    source = find_tokenizer(str(tmp_path), tmp_path)
    request, scores = OptionsRequest(prompt, ("0", "1")), OptionScores((logprob, logprob))
    assert may_be_within_reasoning(request, scores, source, None) == outdated
