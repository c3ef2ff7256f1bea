import asyncio

import pytest

from pytest_edueval import Model
from pytest_edueval.core import background
from tests.support.servers import ScriptedServer, free_port, make_engine


@pytest.fixture(autouse=True)
def no_vendor(monkeypatch):
    """No test sees the developer's keys, or can reach a vendor by forgetting its base_url."""
    for vendor in ("OPENAI", "ANTHROPIC"):
        monkeypatch.delenv(f"{vendor}_API_KEY", raising=False)
        monkeypatch.setenv(f"{vendor}_BASE_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(autouse=True)
def short_delays(monkeypatch):
    monkeypatch.setattr("pytest_edueval.engines.api.server.FIRST_DELAY", 0.002)


@pytest.fixture(scope="session", autouse=True)
def sdks():
    """pytester forgets the modules that a run imports, and these take a second each time."""
    import aiohttp  # noqa: F401
    import anthropic  # noqa: F401
    import httpcore2  # noqa: F401
    import openai  # noqa: F401


@pytest.fixture
def server():
    with ScriptedServer() as scripted:
        yield scripted


@pytest.fixture(params=["openai", "anthropic"])
def kind(request):
    return request.param


@pytest.fixture
def connect(server):
    """Makes engines for the scripted server, and closes them."""
    engines = []

    def make(kind="openai", name="served", **settings):
        settings.setdefault("base_url", server.base_url(kind))
        engines.append(make_engine(f"{kind}:{name}", **settings))
        return engines[-1]

    yield make
    for engine in engines:
        background.wait_for(engine.close())


@pytest.fixture
def ask_all():
    """Sends prompts at once, as a run would. An exception is returned, not raised."""

    async def gather(engine, prompts):
        work = (Model(engine).chat(str(prompt)) for prompt in prompts)
        return await asyncio.gather(*work, return_exceptions=True)

    return lambda engine, prompts: background.wait_for(gather(engine, prompts))
