"""What goes over the wire."""

import anthropic
import openai
import pytest

from pytest_edueval import EngineError, Message
from tests.support.servers import ScriptedServer, error


def test_a_request_is_the_one_that_the_sdk_would_send(server, connect, kind, monkeypatch):
    monkeypatch.setenv(f"{kind.upper()}_API_KEY", "sk-0123456789")
    monkeypatch.setenv(f"{kind.upper()}_CUSTOM_HEADERS", "X-Team: evaluation")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    connect(kind, omit="temperature").ask([Message("user", "Größe?")], max_tokens=9)
    make_client = openai.OpenAI if kind == "openai" else anthropic.Anthropic
    with make_client(base_url=server.base_url(kind)) as sdk:
        api = sdk.chat.completions if kind == "openai" else sdk.messages
        api.create(model="served", messages=[{"role": "user", "content": "Größe?"}], max_tokens=9)
    ours, theirs = server.asked
    assert (ours.path, ours.body) == (theirs.path, theirs.body)
    of_transport = ("x-stainless-", "accept-encoding", "connection", "content-length")
    wanted = {name: v for name, v in theirs.headers.items() if not name.startswith(of_transport)}
    assert {name: ours.headers.get(name) for name in wanted} == wanted


def test_the_environments_proxy_is_used_unless_the_host_is_exempt(server, connect, monkeypatch):
    with ScriptedServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        connect().ask("direct")
        monkeypatch.setenv("no_proxy", "other")
        connect().ask("by proxy")
    assert [asked.prompt for asked in server.asked] == ["direct"]
    assert [asked.path for asked in proxy.asked] == [f"{server.url}/v1/completions"]


def test_a_login_in_the_address_is_sent_as_basic_authentication(server, connect):
    connect(base_url=server.url.replace("//", "//me:a%40b@")).ask("Q")
    assert server.asked[0].headers["authorization"] == "Basic bWU6YUBi"


def test_escape_codes_in_an_error_are_shown_as_text(server, connect):
    server.respond = lambda asked: error(400, "\x1b[2J\x1b]0;title\x07\x9b1m 错误")
    with pytest.raises(EngineError) as raised:
        connect().ask("Q")
    assert r"\x1b[2J\x1b]0;title\x07\x9b1m 错误" in str(raised.value)
