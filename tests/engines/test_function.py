import asyncio
import functools
import sys
import threading
import time

import pytest

from pytest_edueval import EngineError, FatalEngineError, Message, Model, Reply
from pytest_edueval.core import background
from pytest_edueval.core.messages import ToolCall
from pytest_edueval.engines.function import from_function
from tests.support.project import NUMBERS

APP = """
from pytest_edueval import Reply

def look_up(question):
    return {"3": "three"}[question]

def answer(question):
    with open("calls.log", "a") as log:
        print(question, file=log)
    if question == "4":
        look_up(question)
    assert question != "5", "an assertion of the application's own"
    return Reply(question, details={"source": "page " + question})

def two(question, user):
    return question

LIMIT = 3
"""
MODEL = "--edueval-model=python:shop.bot:answer"
CHAT = [Message("system", "Be brief."), Message("user", "Hi")]


@pytest.fixture
def app(project):
    project.write("shop/bot.py", APP)
    project.write("checks/test_numbers.py", NUMBERS)
    return project


def ask_together(engine, count):
    async def gather():
        return await asyncio.gather(*(Model(engine).generate(str(n)) for n in range(count)))

    return background.wait_for(gather(), 30)


@pytest.mark.parametrize("workers", [[], ["-n2"]])
def test_a_function_is_the_model_and_its_exception_is_one_error(app, workers):
    ran = app.run("checks", MODEL, *workers)
    assert {id_ for id_, outcome in ran.outcomes.items() if outcome != "right"} == {"4", "5"}
    assert ran.outcomes["4"] == ran.outcomes["5"] == "error"
    assert ran.items["3"]["details"] == {"source": "page 3"}
    for shown in (ran.text, ran.items["4"]["error"]):
        assert "raised KeyError: '4'" in shown
        assert 'bot.py", line 5, in look_up' in shown


def test_it_is_cached_only_under_a_revision(app):
    def calls(*options):
        (app.path / "calls.log").write_text("")
        app.run("checks", MODEL, "--edueval-set=numbers.size=5", *options)
        return len((app.path / "calls.log").read_text().split())

    named = "--edueval-model-arg=revision=1"
    assert [calls(), calls(), calls(named), calls(named)] == [5, 5, 5, 1]
    assert calls("--edueval-model-arg=revision=2") == 5


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("shop.bot", "Write python:MODULE:FUNCTION"),
        ("shop/bot.py:answer", "python:app.bot:answer for `answer` in app/bot.py"),
        ("shop.bott:answer", "there is no module 'shop.bott'"),
        ("shop.bot:anwser", "Did you mean 'answer'?"),
        ("shop.bot:two", "missing a required argument: 'user'"),
        ("shop.bot:LIMIT", "is not a callable"),
        ("shop.broken:answer", "importing shop.broken raised ModuleNotFoundError"),
    ],
)
def test_a_function_that_cannot_be_called_is_a_usage_error(app, name, words):
    app.write("shop/broken.py", "import a_package_that_is_not_installed")
    ran = app.run("checks", f"--edueval-model=python:{name}")
    assert ran.status == pytest.ExitCode.USAGE_ERROR
    assert words in ran.text


def test_the_first_parameters_name_chooses_messages_or_text():
    with_roles = from_function(lambda messages: repr(messages))
    assert with_roles.ask("Hi").text == "[{'role': 'user', 'content': 'Hi'}]"
    assert with_roles.ask(CHAT).text == repr([message.to_wire() for message in CHAT])
    plain = from_function(lambda text: text)
    assert (plain.ask(CHAT).text, plain.ask(CHAT).notes) == ("Be brief.\n\nHi", ())
    assert "without its roles" in plain.ask([*CHAT, Message("assistant", "Yes?"), CHAT[1]]).notes[0]


def test_text_loses_its_reasoning_and_ends_at_a_stop_string():
    engine = from_function(lambda text: "<think>a</think> b; c")
    assert (engine.ask("Q", stop=";").reasoning, engine.ask("Q", stop=";").text) == ("a", "b")
    assert engine.ask("Q", stop=";", raw=True).text == "<think>a</think> b"


def test_a_plain_function_has_one_thread_of_its_own_and_waiting_is_not_timed():
    def answer(text):
        time.sleep(0.01)
        return asyncio.run(asyncio.sleep(0, str(threading.get_ident())))  # fails on an event loop

    start = time.perf_counter()
    replies = ask_together(from_function(answer), 8)
    assert len({reply.text for reply in replies}) == 1
    assert 0.08 <= sum(reply.seconds for reply in replies) <= time.perf_counter() - start


def test_calls_overlap_up_to_the_concurrency():
    barrier = threading.Barrier(4, timeout=20)
    threaded = from_function(lambda text: str(barrier.wait()), {"concurrency": 4})
    assert sorted(reply.text for reply in ask_together(threaded, 4)) == list("0123")

    started = []

    async def answer(text):
        started.append(text)
        await asyncio.sleep(0)
        return str(len(started))

    assert ask_together(from_function(answer), 20)[0].text == "8"


def test_a_decorated_async_function_and_a_callable_object_are_awaited():
    class Bot:
        async def __call__(self, messages):
            return messages[0]["content"]

    decorated = functools.wraps(Bot().__call__)(lambda messages: Bot()(messages))
    assert [from_function(each).ask("Q").text for each in (Bot(), decorated)] == ["Q", "Q"]


@pytest.mark.parametrize(
    "fault", [sys.exit, pytest.fail, pytest.skip, lambda text: next(iter(())), lambda text: None]
)
def test_whatever_goes_wrong_in_it_costs_one_item(fault):
    async def awaited(text):
        return fault(text)

    for function in (lambda text: fault(text), awaited):
        with pytest.raises(EngineError, match=r"raised|returned None") as raised:
            from_function(function).ask("Q")
        assert not isinstance(raised.value, FatalEngineError)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="needs Task.cancelling")
def test_a_task_that_the_application_cancels_is_one_items_error():
    async def answer(text):
        search = asyncio.ensure_future(asyncio.sleep(10))
        search.cancel()
        return await search

    with pytest.raises(EngineError, match="raised CancelledError"):
        from_function(answer).ask("Q")


def test_only_a_function_with_a_tools_parameter_is_given_tools():
    def answer(messages, tools):
        return Reply("", tool_calls=[ToolCall(tool["function"]["name"]) for tool in tools])

    tools = [{"type": "function", "function": {"name": "now"}}]
    [call] = from_function(answer).ask(CHAT, tools=tools).tool_calls
    assert (call.name, len(call.id)) == ("now", 9)
    assert from_function(answer).ask(CHAT).tool_calls == ()
    with pytest.raises(FatalEngineError, match="a parameter called `tools`"):
        from_function(lambda text: text).ask(CHAT, tools=tools)
