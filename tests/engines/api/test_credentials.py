import base64

import pytest

from pytest_edueval import UsageError
from tests.support.project import NUMBERS
from tests.support.servers import Response, completion, error, make_engine, message

KEY, PASSWORD = "sk-test/0123456789abcdef", "hunter2-hunter2"
IN_QUERY, IN_PATH, IN_BODY = "query-0123456789", "path-0123456789-0123456789", "body-0123456789"
LOGIN = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
DIRECT = """
def test_direct(edueval_engine):
    edueval_engine.ask("0")
"""


def test_the_key_comes_from_the_named_variable(server, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    monkeypatch.setenv("MY_KEY", f"{KEY}\n")
    connect(api_key_env="MY_KEY", base_url=f"{server.url}/v1/?api-version=3").ask("Q")
    [asked] = server.asked
    assert asked.headers["authorization"] == f"Bearer {KEY}"
    assert asked.path == "/v1/completions?api-version=3"


def test_the_vendors_own_api_needs_a_key(kind, monkeypatch):
    monkeypatch.delenv(f"{kind.upper()}_BASE_URL")
    with pytest.raises(UsageError, match=f"{kind.upper()}_API_KEY is not set"):
        make_engine(f"{kind}:served").check()  # which sends nothing


@pytest.mark.parametrize(
    "settings",
    [{"api_key": KEY}, {"api_key_env": KEY}, {"base_url": f"me:{KEY}@127.0.0.1:8000"}],
)
def test_a_key_in_the_wrong_place_is_not_repeated(project, server, settings):
    project.write("test_numbers.py", NUMBERS)
    ran = project.run("test_numbers.py", *server.options(**settings))
    assert (ran.status, server.asked) == (pytest.ExitCode.USAGE_ERROR, [])
    assert KEY not in ran.text


def test_a_key_that_no_header_can_hold_is_refused(connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-one\nsk-two")
    with pytest.raises(UsageError, match="OPENAI_API_KEY holds a line break"):
        connect().check()


def test_a_placeholder_key_does_not_alter_replies(connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ollama")
    assert connect().ask("I run on ollama").text == "I run on ollama"


@pytest.mark.parametrize(("kind", "login"), [("openai", ""), ("anthropic", f"me:{PASSWORD}@")])
def test_no_secret_gets_out(project, server, kind, login, monkeypatch, own_home):
    def respond(asked):
        seen = f"{KEY} {asked.path} {asked.headers} {asked.body}"
        said = message(seen) if kind == "anthropic" else completion(asked, seen)
        faults = [error(400, seen), error(500, seen), Response(seen.encode()), {"choices": seen}]
        by_prompt = dict(zip("01239", [*faults, error(401, seen)], strict=True))
        if asked.prompt == "4":
            return Response(said, headers={"X-Seen": KEY})
        return by_prompt.get(asked.prompt, said)

    server.respond = respond
    monkeypatch.setenv(f"{kind.upper()}_API_KEY", KEY)
    project.write("test_numbers.py", DIRECT + NUMBERS)
    url = server.url.replace("//", f"//{login}") + f"/{IN_PATH}?sig={IN_QUERY}"
    settings = {"base_url": url, "extra_body": {"api_key": IN_BODY}, "revision": "v1"}
    options = server.options(kind, concurrency=1, max_retries=0, **settings)
    revealing = "--showlocals", "--full-trace", "-rA", "--log-level=DEBUG", "--log-file=run.log"
    ran = project.run("test_numbers.py", *options, *revealing)

    assert [ran.outcomes[id_] for id_ in "012349"] == [*["error"] * 4, "wrong", "error"]
    assert "[hidden]" in ran.items["4"]["output"]
    assert "HTTP Request" in (project.path / "run.log").read_text()
    files = [
        path for root in (project.path, own_home) for path in root.rglob("*") if path.is_file()
    ]
    written = {"output": ran.text.encode()} | {str(path): path.read_bytes() for path in files}
    secrets = (KEY, PASSWORD, LOGIN, IN_QUERY, IN_PATH, IN_BODY)
    assert [(s, name) for s in secrets for name in written if s.encode() in written[name]] == []
