"""Retries, limits and giving up."""

import asyncio
import json
import threading
import time
from email.utils import formatdate

import pytest

from pytest_edueval import EngineError, FatalEngineError, PromptTooLong, Reply, UsageError
from pytest_edueval.core import background
from pytest_edueval.engines.api.failures import read_response, retry_after
from pytest_edueval.engines.api.throttle import Throttle
from tests.support.project import NUMBERS
from tests.support.servers import HANG_UP, Response, echo, error, free_port


def test_a_passing_429_is_retried_and_a_lasting_one_is_an_uncached_error(project, server, kind):
    def respond(asked):
        limited = asked.prompt == "5" or (asked.prompt == "2" and server.times_asked("2") < 3)
        return error(429, "slow down") if limited else echo(asked)

    server.respond = respond
    project.write("test_numbers.py", NUMBERS)
    command = "test_numbers.py", *server.options(kind, revision="v1", max_retries=3)
    ran = project.run(*command)
    assert (ran.status, ran.outcomes["2"], ran.outcomes["5"]) == (1, "right", "error")
    assert (server.times_asked("2"), server.times_asked("5")) == (3, 4)
    assert "failed 4 times: HTTP 429: slow down" in ran.text

    server.respond = echo
    again = project.run(*command)
    assert (again.status, again.outcomes["5"], server.times_asked("5")) == (0, "right", 5)


@pytest.mark.parametrize(
    "fault",
    [
        error(500),
        error(529, "Overloaded"),
        Response(b"<html>Bad gateway</html>", 502, {"Content-Type": "text/html"}),
        Response(b'{"choices": [{"mess'),
        Response({"error": {"message": "upstream failed"}}),
        HANG_UP,
    ],
)
def test_a_passing_fault_is_retried(server, connect, kind, fault):
    server.respond = lambda asked: fault if len(server.asked) == 1 else echo(asked)
    assert connect(kind).ask("Q").text == "Q"


def test_a_request_that_never_returns_times_out(server, connect):
    release = threading.Event()
    server.respond = lambda asked: release.wait(30) and HANG_UP
    with pytest.raises(EngineError, match=r"2 times: no reply within timeout=0\.05 s"):
        connect(timeout=0.05, max_retries=1).ask("Q")
    release.set()


def test_retry_after_holds_back_every_request(server, connect, ask_all):
    limit = error(429, retry_after=0.3)
    server.respond = lambda asked: limit if len(server.asked) == 1 else echo(asked)
    assert [reply.text for reply in ask_all(connect(concurrency=1), "abc")] == list("abc")
    assert server.asked[1].at - server.asked[0].at >= 0.3


def test_retry_after_is_read_in_every_form():
    assert retry_after({"retry-after": "7"}) == 7
    assert retry_after({"retry-after": "7", "retry-after-ms": "250"}) == 0.25
    assert 50 < retry_after({"retry-after": formatdate(time.time() + 100, usegmt=True)}) <= 100
    assert [retry_after({"retry-after": odd}) for odd in ("soon", "inf", "-3")] == [None, None, 0]


def test_concurrency_is_a_total_over_workers_and_is_reached(server, connect, ask_all):
    engine = connect(concurrency=13)
    engine.share(3, 0)
    together = threading.Barrier(4, timeout=30)
    server.respond = lambda asked: (together.wait(), echo(asked))[1]
    assert all(isinstance(reply, Reply) for reply in ask_all(engine, range(16)))
    assert server.peak == 4
    with pytest.raises(UsageError, match="total for all workers"):
        engine.share(14, 0)


def test_it_backs_off_to_what_a_server_can_take(server, connect, ask_all):
    slots = threading.Semaphore(3)

    def respond(asked):
        if not slots.acquire(blocking=False):
            return error(429)
        time.sleep(0.01)
        slots.release()
        return echo(asked)

    server.respond = respond
    replies = ask_all(connect(concurrency=32, max_retries=10), range(100))
    assert [reply.text for reply in replies] == [str(n) for n in range(100)]
    assert len(server.asked) < 200


def test_the_bound_halves_once_a_round_and_recovers():
    throttle = Throttle(16)
    for _ in range(5):
        throttle.overloaded(0)
    assert throttle.bound == 8
    for _ in range(200):
        throttle.succeeded()
    assert throttle.bound == 16


def test_a_cancelled_request_gives_its_slot_back():
    async def scenario():
        throttle = Throttle(1)

        async def hold(seconds):
            async with throttle.slot():
                await asyncio.sleep(seconds)
            return "done"

        holding, waiting, last = (asyncio.ensure_future(hold(s)) for s in (60, 60, 0))
        await asyncio.sleep(0)
        waiting.cancel()
        holding.cancel()
        return await asyncio.wait_for(last, 30)

    assert background.wait_for(scenario()) == "done"


@pytest.mark.parametrize(
    ("refusal", "words"),
    [
        (error(401, "Incorrect API key provided"), "does not accept the key"),
        (error(400, "API key not valid."), "does not accept the key"),
        (error(404, "The model `served` does not exist."), "has no such model"),
        (error(400, "Model Not Exist"), "has no such model"),
        (error(429, "Check your plan.", code="insufficient_quota"), "no credit left"),
        (error(429, retry_after=86400), "a pause of 86,400 s"),
        (Response({"detail": "Not Found"}, 404), "endpoint=chat"),
    ],
)
def test_a_hopeless_run_stops_at_once(project, server, refusal, words):
    server.respond = lambda asked: refusal
    project.write("test_numbers.py", NUMBERS)
    options = server.options(concurrency=1)
    ran = project.run("test_numbers.py", *options, "--edueval-set=numbers.size=50")
    assert (ran.status, len(server.asked), len(ran.lines)) == (1, 1, 1)
    assert words in ran.text
    assert "Traceback" not in ran.text


def test_an_address_where_nothing_listens_is_fatal(connect, kind):
    with pytest.raises(FatalEngineError, match="Check base_url"):
        connect(kind, base_url=f"http://127.0.0.1:{free_port()}").ask("Q")


def test_a_server_that_goes_down_stops_the_run(server, connect, ask_all):
    engine = connect(concurrency=2, max_retries=1)
    engine.ask("Q")
    server.respond = lambda asked: error(502)
    failures = ask_all(engine, range(30))
    assert any("fails every request" in str(failure) for failure in failures)


@pytest.mark.parametrize("refusal", [error(400, "The prompt was flagged."), error(403, "Flagged.")])
def test_one_refused_prompt_costs_one_error_and_no_retry(server, connect, ask_all, refusal):
    server.respond = lambda asked: refusal if asked.prompt == "b" else echo(asked)
    first, refused, last = ask_all(connect(concurrency=1), "abc")
    assert (first.text, last.text, len(server.asked)) == ("a", "c", 3)
    assert not isinstance(refused, FatalEngineError)
    assert "lagged" in str(refused)


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "Too much.", code="context_length_exceeded"),
        error(400, "'max_tokens' is too large. This model's maximum context length is 2048 tokens"),
        error(400, "request exceeds the available context size", type="exceed_context_size_error"),
        error(400, "prompt is too long: 200251 tokens > 200000 maximum"),
        Response(b"Request Entity Too Large", 413),
    ],
)
def test_a_long_prompt_is_told_apart(server, connect, refusal):
    server.respond = lambda asked: refusal
    with pytest.raises(PromptTooLong):
        connect(endpoint="chat").ask("Q")
    assert len(server.asked) == 1


def shared_cache(size):
    """Like llama.cpp, it fails while the running prompts together are longer than `size`."""
    running = []

    def respond(asked):
        running.append(asked)
        time.sleep(0.005)
        is_full = sum(len(each.prompt) for each in running) > size
        running.remove(asked)
        return error(500, "Context size has been exceeded.") if is_full else echo(asked)

    return respond


def test_a_full_cache_slows_the_run_and_only_a_prompt_alone_is_too_long(server, connect, ask_all):
    server.respond = shared_cache(10)
    engine = connect(max_retries=0)
    prompts = [f"{n:06}" for n in range(40)]
    *replies, long = ask_all(engine, [*prompts, "x" * 11])
    assert [reply.text for reply in replies] == prompts
    assert isinstance(long, PromptTooLong)
    assert "--ctx-size" in engine.run_notes()[0]


def test_a_worker_never_blames_its_prompt_for_a_full_cache(server, connect):
    server.respond = shared_cache(0)
    engine = connect(concurrency=2)
    engine.share(2, 0)
    with pytest.raises(EngineError, match="fewer workers") as raised:
        engine.ask("Q")
    assert not isinstance(raised.value, PromptTooLong)


def test_a_quota_that_names_no_wait_is_outlasted(server, connect, ask_all):
    minute = 0.24  # the delays are 250 times as short here

    def respond(asked):
        is_spent = server.asked.index(asked) >= 10 and asked.at < server.asked[10].at + minute
        return error(429) if is_spent else echo(asked)

    server.respond = respond
    assert [reply.text for reply in ask_all(connect(), range(50))] == list(map(str, range(50)))
    assert len(server.asked) < 150


def test_a_quota_that_never_returns_stops_the_run(server, connect, ask_all, monkeypatch):
    monkeypatch.setattr("pytest_edueval.engines.api.server.FIRST_DELAY", 0.0002)
    server.respond = lambda asked: error(429)
    assert "fails every request" in str(ask_all(connect(), range(200))[-1])
    assert len(server.asked) < 100


def test_geminis_error_gives_its_message_and_its_wait():
    details = [{"@type": "QuotaFailure"}, {"@type": "RetryInfo", "retryDelay": "37.5s"}]
    body = [{"error": {"code": 429, "message": "Quota exceeded.", "details": details}}]
    failure = read_response(429, {}, json.dumps(body).encode())
    assert (str(failure), failure.retry_after) == ("HTTP 429: Quota exceeded", 37.5)


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "You have reached your specified API usage limits."),
        error(429, "Limit.", details={"error_code": "enforced_spend_limit_reached"}),
        error(429, "Limit.", code="credit_balance_exhausted"),
        error(429, "Limit.", code="billing_not_active"),
        error(429, "Limit.", code="project_spend_limit_exceeded"),
        Response({"error": {"code": 402, "message": "Add credits."}}),
    ],
)
def test_a_spend_limit_stops_the_run(server, connect, refusal):
    server.respond = lambda asked: refusal
    with pytest.raises(FatalEngineError, match="no credit left"):
        connect().ask("Q")
    assert len(server.asked) == 1


@pytest.mark.parametrize(("status", "advice", "sent"), [(429, "false", 1), (400, "true", 3)])
def test_the_servers_advice_on_retrying_is_obeyed(server, connect, status, advice, sent):
    server.respond = lambda asked: Response({}, status, {"X-Should-Retry": advice})
    with pytest.raises(EngineError):
        connect(max_retries=2).ask("Q")
    assert len(server.asked) == sent


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"code": 429, "message": "Busy."}},
        {"choices": [{"finish_reason": "error", "error": {"code": 502, "message": "Busy."}}]},
        {"choices": [{"finish_reason": "insufficient_system_resource", "text": "A"}]},
    ],
)
def test_a_failure_within_a_200_is_retried_even_before_any_success(server, connect, body):
    server.respond = lambda asked: body if len(server.asked) < 5 else echo(asked)
    assert connect().ask("Q").text == "Q"
    server.respond = lambda asked: body
    with pytest.raises(EngineError, match=r"Busy|insufficient_system_resource"):
        connect(max_retries=0).ask("Q")


def test_a_timeout_is_retried_twice_at_most(server, connect):
    release = threading.Event()
    server.respond = lambda asked: release.wait(30) and HANG_UP
    with pytest.raises(EngineError, match=r"3 times.*Raise timeout"):
        connect(timeout=0.02).ask("Q")
    release.set()


def test_a_request_that_timed_out_goes_to_the_end_of_the_line(server, connect, ask_all):
    release = threading.Event()

    def respond(asked):
        return release.wait(30) and HANG_UP if asked is server.asked[0] else echo(asked)

    server.respond = respond
    replies = ask_all(connect(concurrency=1, timeout=0.5, max_retries=2), "abc")
    release.set()
    assert [reply.text for reply in replies] == list("abc")
    assert [asked.prompt for asked in server.asked[:4]] == list("abca")


def test_a_timeout_lowers_the_bound_to_half_of_what_was_answered_meanwhile():
    throttle = Throttle(32)
    throttle.overloaded(0, at_most=12)
    assert throttle.bound == 6


def test_time_in_our_own_queue_and_between_retries_is_not_the_models(server, connect, ask_all):
    limit = error(429, retry_after=0.4)
    server.respond = lambda asked: limit if len(server.asked) == 1 else echo(asked)
    replies = ask_all(connect(concurrency=1), "ab")
    ended = time.monotonic()
    assert 0 < sum(reply.seconds for reply in replies) <= ended - server.asked[0].at - 0.4
