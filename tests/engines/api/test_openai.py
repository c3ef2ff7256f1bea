import pytest

from pytest_edueval import EngineError, FatalEngineError, Message, UsageError
from tests.support.project import NUMBERS
from tests.support.servers import completion, echo, error

CHAT = [Message("user", "Hello")]
CHAT_NUMBERS = NUMBERS.replace("model.generate", "model.chat")


def obeying_stops(text):
    def respond(asked):
        ends = [text.index(stop) for stop in asked.body.get("stop", []) if stop in text]
        return completion(asked, text[: min(ends, default=None)])

    return respond


def test_text_is_completed_and_messages_are_chatted(server, connect):
    engine = connect()
    reply = engine.ask("2 + 2 =", max_tokens=5)
    engine.ask([Message("system", "Be brief."), *CHAT], temperature=0.7, top_p=0.9, seed=3)
    text, chat = server.asked
    assert (reply.text, reply.prompt_tokens, reply.output_tokens) == ("2 + 2 =", 7, 3)
    assert text.path == "/v1/completions"
    assert text.body == {"model": "served", "prompt": "2 + 2 =", "max_tokens": 5, "temperature": 0}
    assert chat.path == "/v1/chat/completions"
    assert chat.body["messages"][0] == {"role": "system", "content": "Be brief."}
    assert [chat.body[key] for key in ("temperature", "top_p", "seed")] == [0.7, 0.9, 3]


def test_endpoint_chat_sends_text_as_a_message(server, connect):
    connect(endpoint="chat").ask("Hello")
    assert server.asked[0].body["messages"] == [{"role": "user", "content": "Hello"}]


def test_nothing_is_inferred_from_a_name(server, connect):
    for name in ("ckpt-1500", "Qwen2.5-7B", "o1-mini", "gpt-5", "davinci-002"):
        connect(name=name).ask(CHAT)
        assert server.asked[-1].body.pop("model") == name
    assert all(
        (a.path, a.body) == (server.asked[0].path, server.asked[0].body) for a in server.asked
    )


def test_null_content_stopped_by_length_is_cut_off_after_one_request(project, server):
    server.respond = lambda asked: completion(asked, None, finish="length", tokens=(11, 64))
    project.write("test_numbers.py", CHAT_NUMBERS)
    settings = "--edueval-set=numbers.size=1", "--edueval-set=numbers.stop=END"
    ran = project.run("test_numbers.py", *server.options(), *settings)
    [line] = ran.lines
    assert (ran.status, line["outcome"], len(server.asked)) == (0, "cut_off", 1)
    assert (line["prompt_tokens"], line["output_tokens"]) == (11, 64)


@pytest.mark.parametrize(
    "said",
    [
        {"text": "\n\n9", "reasoning": "a\n\nb"},
        {"text": "9", "reasoning_content": "a\n\nb\n"},
        {"text": "<think>a\n\nb</think>\n\n9"},
        {"text": [{"type": "text", "text": "9"}, {"type": "other"}], "reasoning": "a\n\nb"},
    ],
)
def test_reasoning_is_kept_apart(server, connect, said):
    server.respond = lambda asked: completion(asked, **said)
    reply = connect().ask(CHAT, stop="\n\n")
    assert (reply.reasoning, reply.text) == ("a\n\nb", "9")


def test_a_stop_string_does_not_end_reasoning(server, connect):
    server.respond = obeying_stops("<think>a\n\nb</think>\n\n9\n\nNext")
    engine = connect()
    assert [engine.ask(CHAT, stop="\n\n").text for _ in range(2)] == ["9", "9"]
    assert ["stop" in asked.body for asked in server.asked] == [False, False]


def test_stop_strings_beyond_the_protocols_four_still_apply(server, connect):
    server.respond = obeying_stops("No, 5 END x")
    assert connect().ask("Q", stop=["a", "b", "c", "d", "END"]).text == "No, 5 "
    assert server.asked[0].body["stop"] == list("abcd")


def test_a_reply_is_not_cut_off_if_a_stop_string_came_first(server, connect):
    server.respond = lambda asked: completion(asked, "4;x", finish="length")
    reply = connect().ask("Q", stop=";")
    assert (reply.text, reply.cut_off) == ("4", False)


def rejecting(field, text="Unsupported parameter: '{}' is not supported with this model."):
    def respond(asked):
        if field in asked.body:
            return error(400, text.format(field), param=field)
        return completion(asked, "fine")

    return respond


def test_max_tokens_is_renamed_once_and_remembered(server, connect):
    server.respond = rejecting("max_tokens")
    engine = connect()
    assert [engine.ask(CHAT, max_tokens=9).text for _ in range(2)] == ["fine", "fine"]
    limits = [{k: v for k, v in a.body.items() if k.startswith("max_")} for a in server.asked]
    assert limits == [{"max_tokens": 9}, *[{"max_completion_tokens": 9}] * 2]


def test_a_limit_that_is_too_high_is_not_sent_under_a_name_the_server_may_ignore(server, connect):
    server.respond = rejecting("max_tokens", "Invalid {} value, the valid range is [1, 8192]")
    with pytest.raises(FatalEngineError, match="8192"):
        connect().ask(CHAT, max_tokens=9000)
    assert len(server.asked) == 1


def test_a_rejected_setting_stops_the_run_until_it_is_omitted(server, connect):
    server.respond = rejecting("temperature")
    with pytest.raises(FatalEngineError, match="omit=seed,temperature"):
        connect(omit="seed").ask(CHAT)
    engine = connect(omit="seed,temperature")
    assert engine.ask(CHAT).text == "fine"
    assert engine.public_settings()["omit"] == ["seed", "temperature"]


@pytest.mark.parametrize("field", ["temperature", "top_p", "stop"])
def test_a_rejected_parameter_is_dropped_if_that_changes_nothing(server, connect, field):
    server.respond = rejecting(field)
    assert connect().ask(CHAT, temperature=1, stop="n").text == "fi"


def test_a_repetition_penalty_needs_the_name_of_its_field(server, connect):
    with pytest.raises(FatalEngineError, match="repetition_penalty_field"):
        connect().ask(CHAT, repetition_penalty=1.2)
    assert not server.asked
    connect(repetition_penalty_field="repeat_penalty").ask(CHAT, repetition_penalty=1.2)
    assert server.asked[0].body["repeat_penalty"] == 1.2


def test_effort_and_extra_body_reach_the_server(server, connect):
    extra = {"chat_template_kwargs": {"enable_thinking": False}}
    engine = connect(reasoning_effort="low", extra_body=extra)
    engine.ask(CHAT)
    assert server.asked[0].body.items() >= {"reasoning_effort": "low", **extra}.items()
    with pytest.raises(FatalEngineError, match="endpoint=chat"):
        engine.ask("plain text")


@pytest.mark.parametrize("field", ["temperature", "max_completion_tokens", "seed", "stream"])
def test_extra_body_cannot_override_what_the_run_records(connect, field):
    with pytest.raises(UsageError, match=f"cannot set {field}"):
        connect(extra_body={field: 1})


@pytest.mark.parametrize(
    "respond",
    [
        lambda asked: {"choices": []},
        lambda asked: {"choices": [{"finish_reason": "stop"}]},
        lambda asked: completion(asked, 5),
        lambda asked: completion(asked, "The answer is", finish="abort"),
    ],
)
def test_a_broken_reply_is_an_error_and_not_an_empty_answer(server, connect, respond):
    server.respond = respond
    with pytest.raises(EngineError, match=r"breaks the protocol|broke off"):
        connect().ask(CHAT)


OPENED = "First a.\n\nThen b.</think>\n\n9\n\nNext"


def test_reasoning_that_the_template_opened_is_not_stopped_and_scored(server, connect):
    server.respond = obeying_stops(OPENED)
    engine = connect()
    reply = engine.ask(CHAT, stop="\n\n")
    assert (reply.reasoning, reply.text, reply.notes) == ("First a.\n\nThen b.", "9", ())
    server.respond = lambda asked: completion(asked, "First a.\n\nThen", finish="length")
    reply = engine.ask(CHAT, stop="\n\n")
    assert (reply.text, reply.cut_off) == ("", True)


def test_replies_that_turn_out_to_have_been_reasoning_are_counted(server, connect):
    server.respond = lambda asked: completion(asked, "It may be 9", finish="length")
    engine = connect()
    assert (engine.ask(CHAT).text, engine.run_notes()) == ("It may be 9", [])
    server.respond = obeying_stops(OPENED)
    engine.ask(CHAT)
    assert "1 that reached max_tokens were read as answers" in engine.run_notes()[0]


def test_text_that_may_be_reasoning_gets_a_note_until_a_whole_reply_shows_none(server, connect):
    def rambling(asked):
        return completion(asked, "First a.\n\nThen", finish="length")

    server.respond, engine = rambling, connect()
    assert "chat template opens reasoning" in engine.ask(CHAT, stop="\n\n").notes[0]
    server.respond = echo
    engine.ask(CHAT)
    server.respond = rambling
    assert engine.ask(CHAT, stop="\n\n").notes == ()
    assert server.asked[-1].body["stop"] == ["\n\n"]


def test_a_raw_reply_keeps_its_reasoning_and_says_if_it_stopped_there(server, connect):
    server.respond = obeying_stops(OPENED)
    engine = connect()
    assert engine.ask(CHAT, raw=True).text == OPENED
    reply = engine.ask(CHAT, raw=True, stop="\n\n")
    assert (reply.text, "within the model's reasoning" in reply.notes[0]) == ("First a.", True)


def test_a_spent_reasoning_budget_is_cut_off_even_as_a_bad_request(server, connect):
    text = "Could not finish the message because max_tokens or model output limit was reached."
    server.respond = lambda asked: error(400, text)
    reply = connect().ask(CHAT)
    assert (reply.text, reply.cut_off, len(server.asked)) == ("", True, 1)


def test_an_unknown_finish_reason_gets_a_note(server, connect):
    server.respond = lambda asked: completion(asked, "4", finish="repetition")
    assert "'repetition'" in connect().ask(CHAT).notes[0]


def test_what_the_checkpoint_decides_is_left_to_the_server(server, connect):
    engine = connect(repetition_penalty_field="repeat_penalty")
    sampling = {"temperature": 0.5, "top_k": 50, "min_p": 0.1, "seed": 1}
    engine.ask("Q", **sampling)
    engine.ask("Q", **sampling, from_checkpoint=("top_k", "top_p", "repetition_penalty"))
    own, left = (set(asked.body) for asked in server.asked)
    assert (own - left, "min_p" in left) == ({"top_k", "top_p", "repeat_penalty"}, True)
    with pytest.raises(FatalEngineError, match="out of extra_body"):
        connect(extra_body={"top_k": 0}).ask("Q", **sampling)
    server.respond = rejecting("top_k")
    with pytest.raises(FatalEngineError, match="omit=top_k"):
        connect().ask("Q", **sampling)
    assert connect(omit="top_k").ask("Q", **sampling).text == "fine"
