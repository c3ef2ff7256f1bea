"""Replies that a provider withholds, and servers that refuse everything."""

import pytest

from pytest_edueval import EngineError, FatalEngineError, Message, Reply
from pytest_edueval.core.requests import GenerateRequest, OptionScores, OptionsRequest, Sampling
from pytest_edueval.engines.api.failures import Failure
from pytest_edueval.engines.api.refusals import Refusals
from tests.support.project import NUMBERS
from tests.support.servers import completion, echo, error, message


def filtered(asked):
    return completion(asked, asked.prompt, finish="content_filter")


@pytest.mark.parametrize(
    ("kind", "respond", "cause"),
    [
        ("openai", filtered, "content_filter"),
        ("openai", lambda a: {"choices": [{"finish_reason": "SAFETY"}]}, "SAFETY"),
        ("openai", lambda a: completion(a, None, refusal="I cannot."), "I cannot"),
        ("openai", lambda a: error(400, "No model allows it.", code="content_filter"), "allows"),
        ("openai", lambda a: error(403, "Your input was flagged."), "flagged"),
        (
            "anthropic",
            lambda a: message("It", stop_reason="refusal") | {"stop_details": {"category": "bio"}},
            "refusal: bio",
        ),
    ],
)
def test_a_withheld_reply_is_an_error_that_names_its_cause(server, connect, kind, respond, cause):
    server.respond = respond
    with pytest.raises(EngineError, match=f"{cause}.*refusals=no_answer") as raised:
        connect(kind).ask([Message("user", "Q")])
    assert not isinstance(raised.value, FatalEngineError)
    counted = connect(kind, refusals="no_answer").ask([Message("user", "Q")])
    assert (counted.text, cause in counted.refusal, len(server.asked)) == ("", True, 2)


def test_a_filtered_request_for_scores_is_always_an_error(server, connect):
    server.respond = filtered
    with pytest.raises(EngineError, match=r"content_filter.*protocol that generates"):
        connect(refusals="no_answer").choose("Q", [" A", " B"])


def test_a_refusal_is_never_cached_and_can_count_as_no_answer(project, server):
    server.respond = lambda asked: filtered(asked) if int(asked.prompt) >= 5 else echo(asked)
    project.write("test_numbers.py", NUMBERS)
    command = "test_numbers.py", *server.options(revision="v1")
    ran = project.run(*command)
    assert (ran.status, ran.outcomes["4"], ran.outcomes["5"]) == (1, "right", "error")

    counting = "--edueval-model-arg=refusals=no_answer", "--edueval-set=numbers.size=30"
    for times in (2, 3):
        ran = project.run(*command, *counting)
        assert (ran.status, ran.outcomes["5"], server.times_asked("5")) == (0, "no_answer", times)
    assert server.times_asked("4") == 1
    assert any("25" in note and "content_filter" in note for note in ran.results["notes"])


@pytest.mark.parametrize("respond", [filtered, lambda a: error(400, f"No. Request r{a.at}.")])
def test_twenty_identical_refusals_in_a_row_stop_the_run(server, connect, ask_all, respond):
    server.respond = respond
    failures = ask_all(connect(concurrency=1), range(40))
    assert len(server.asked) <= 21
    assert [isinstance(each, FatalEngineError) for each in failures[:20]] == [False] * 19 + [True]
    assert "refused 20 requests in a row" in str(failures[-1])


def test_refusals_are_in_a_row_by_the_order_of_asking_and_only_if_alike():
    refusals, no = Refusals(), Failure(400, "No.")
    assert [refusals.add(number, no) for number in (0, 2, 4, 1, 3)] == [1, 1, 1, 3, 5]
    assert refusals.add(5, Failure(400, "Never.")) == 1


def test_only_the_cached_answers_that_were_misread_are_outdated(connect):
    engine, request = connect(), GenerateRequest("Q")
    assert engine.is_outdated(request, Reply(""))
    assert engine.is_outdated(request, Reply("[THINK]A?[/THINK]B"))
    assert not engine.is_outdated(request, Reply("B", reasoning="A?"))
    assert not engine.is_outdated(request, Reply("", cut_off=True))
    assert not engine.is_outdated(request, engine.ask([Message("user", "")]))
    assert not engine.is_outdated(GenerateRequest("Q", Sampling(raw=True)), Reply("[THINK]A"))
    chat, noise = (Message("user", "Q"),), OptionScores((-21.0, -25.0))
    assert engine.is_outdated(OptionsRequest(chat, ("1", "2")), noise)
    assert not engine.is_outdated(OptionsRequest("Q", ("1", "2")), noise)
