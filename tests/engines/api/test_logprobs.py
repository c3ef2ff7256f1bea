import math
import re

import pytest

from pytest_edueval import EngineError, FatalEngineError, Message, Model
from pytest_edueval.core import background
from tests.support.project import MMLU, SAMPLE
from tests.support.servers import completion, error, make_engine

TOP = {" B": -0.5, " A": -1.5, "\n": -3.0}


def listing(top, *, echoes=False):
    """A model whose tokens are words, each of which costs its length when it is echoed."""

    def respond(asked):
        words = re.findall(r"\s*\S+", asked.prompt)
        logprobs = {"tokens": ["x"], "token_logprobs": [-1], "top_logprobs": [top]}
        if "messages" in asked.body:
            listed = [{"token": token, "logprob": logprob} for token, logprob in top.items()]
            logprobs = {"content": [{**listed[0], "top_logprobs": listed}]}
        if echoes and asked.body.get("echo"):
            shown = [word if word.isascii() else "\ufffd" for word in words]
            scores = [None, *(-len(word) for word in words[1:]), -99]
            logprobs = {"tokens": [*shown, "x"], "token_logprobs": scores}
        return completion(asked, "x", logprobs=logprobs, tokens=(len(words), 1))

    return respond


def test_listed_options_cost_one_request(server, connect):
    server.respond = listing(TOP)
    scores = connect().choose("Pick one:", [" A", " B"])
    assert (scores.logprobs, scores.prompt_tokens, len(server.asked)) == ((-1.5, -0.5), 2, 1)


def test_a_space_belongs_to_the_option_wherever_it_is_written(server, connect):
    server.respond = listing(TOP)
    engine = connect()
    assert engine.choose("Pick: ", ["A", "B"]) == engine.choose("Pick:", [" A", " B"])
    assert server.asked[0].body == server.asked[1].body


def test_other_options_are_scored_exactly_from_an_echo(server, connect):
    server.respond = listing(TOP, echoes=True)
    scores = connect().choose("Pick one:", [" A", " Z", " red fox", " 学生 x"])
    assert scores.logprobs == (-1.5, -2, -8, -5)


def test_an_option_that_merges_with_the_prompt_has_a_finite_score(server, connect):
    server.respond = listing(TOP, echoes=True)
    assert connect().choose("the sun", ["set"]).logprobs == (-7,)


def test_without_echo_an_unlisted_option_ranks_last_and_echo_is_tried_once(server, connect):
    server.respond = listing(TOP)
    engine = connect()
    for _ in range(2):
        assert engine.choose("Pick:", [" A", " B", " C"]).logprobs == (-1.5, -0.5, -math.inf)
    assert sum("echo" in asked.body for asked in server.asked) == 1


@pytest.mark.parametrize("options", [[" C", " D"], [" A", " B or C"]])
def test_an_uncertain_best_option_is_an_error_and_not_a_guess(server, connect, options):
    server.respond = listing(TOP)
    with pytest.raises(EngineError, match="raise top_logprobs"):
        connect().choose("Pick:", options)


def test_a_part_of_a_character_may_start_an_unlisted_option(server, connect):
    server.respond = listing({"\ufffd": -0.1, "是": -2.0, "A": -3.0})
    assert connect().choose("Pick:", ["A", "B"]).best == 0
    with pytest.raises(EngineError, match="raise top_logprobs"):
        connect().choose("Pick:", ["是", "否"])


def test_one_reply_without_a_list_costs_one_item(server, connect):
    server.respond, engine = listing(TOP), connect()
    engine.choose("Pick:", [" A", " B"])
    server.respond = lambda asked: completion(asked, "")
    with pytest.raises(EngineError, match="for this prompt") as raised:
        engine.choose("Pick:", [" A", " B"])
    assert not isinstance(raised.value, FatalEngineError)


def test_a_chat_scores_the_start_of_its_reply(server, connect):
    server.respond = listing({"B": -0.5, "A": -1.5})
    assert connect().choose([Message("user", "Pick")], ["A", "B"]).logprobs == (-1.5, -0.5)
    assert connect(endpoint="chat").choose("Pick:", [" A", " B"]).logprobs == (-1.5, -0.5)
    assert server.asked[0].body["top_logprobs"] == 20


def test_a_server_that_ignores_the_request_gives_an_error_and_no_scores(project, server):
    server.respond = lambda asked: completion(asked, " A")
    ran = project.run(MMLU, SAMPLE, *server.options(), "--edueval-gate=mmlu.accuracy>=0")
    assert (ran.status, ran.verdicts, set(ran.outcomes.values())) == (1, ["failed"], {"error"})
    assert "ignores the request for log-probabilities" in ran.text
    assert "--edueval-set mmlu.protocol=chat" in ran.text


def test_a_server_that_refuses_the_request_says_which_protocol_to_use(server, connect):
    server.respond = lambda asked: error(400, "logprobs is not supported")
    with pytest.raises(FatalEngineError, match="protocol=chat"):
        connect().choose("Pick:", [" A", " B"])


@pytest.mark.parametrize("first", ["<think>", "<|channel|>"])
def test_options_are_not_read_where_reasoning_starts(server, connect, first):
    server.respond = listing({first: 0.0, "1": -21.0})
    with pytest.raises(FatalEngineError, match=r"starts with reasoning.*enable_thinking"):
        connect().choose([Message("user", "Grade it.")], ["1", "2"])


def score(engine, *texts, **options):
    return background.wait_for(Model(engine).score_text(*texts, **options))


def test_a_text_is_scored_from_one_echo(server, connect):
    server.respond = listing(TOP, echoes=True)
    scored = score(connect(), "The quick ", "red fox")
    assert (scored.logprob, scored.tokens, scored.prompt_tokens) == (-8, 2, 2)
    assert len(server.asked) == 1


def test_the_server_counts_the_context_where_the_tokens_texts_do_not_show_its_end(server, connect):
    server.respond = listing(TOP, echoes=True)
    assert score(connect(), "The quick", " 学生 x").logprob == -5
    with pytest.raises(EngineError, match="adds no tokens"):
        score(connect(), "the sun", "set")


def test_a_text_needs_an_echo_and_a_whole_text_needs_a_tokenizer(server, connect):
    server.respond = listing(TOP)
    with pytest.raises(FatalEngineError, match="does not echo"):
        score(connect(), "The", " fox")
    with pytest.raises(FatalEngineError, match="tokenizer="):
        score(connect(), "", "The fox", rolling=True)


def test_an_engine_that_only_chats_declares_that_it_scores_no_text(connect):
    hosted = make_engine("openai:served", base_url="https://api.openai.com/v1")  # never asked
    engines = [connect(), connect(endpoint="chat"), connect("anthropic"), hosted]
    assert [engine.supports("score_text") for engine in engines] == [True, False, False, False]


def test_with_a_tokenizer_a_long_text_is_sent_as_windows_of_ids(server, connect, tiny_checkpoint):
    def respond(asked):
        count = len(asked.prompt)
        assert count + asked.body["max_tokens"] <= 16
        logprobs = {
            "tokens": ["x"] * (count + 1),
            "token_logprobs": [None] + [-1] * count,
            "top_logprobs": [None] + [{"x": -1}] * (count - 1) + [{"y": 0}],
        }
        return completion(asked, "x", logprobs=logprobs, tokens=(count, 1))

    server.respond = respond
    engine = connect(tokenizer=str(tiny_checkpoint), context_length=16)
    whole = score(engine, "", "x" * 40, rolling=True)
    assert (whole.logprob, whole.tokens, len(server.asked)) == (-40, 40, 3)
    cut = score(engine, "x" * 40, "yz", truncate=True)
    assert (cut.logprob, cut.is_greedy, cut.truncated) == (-2, True, True)
