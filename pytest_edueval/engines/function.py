"""A Python function as the model: `python:MODULE:FUNCTION`."""

import asyncio
import inspect
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field

from pytest_edueval.core.capabilities import Capability
from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import EngineError, UsageError, explain, suggest
from pytest_edueval.core.hashing import fingerprint, plain
from pytest_edueval.core.messages import Message, Prompt, ToolCall
from pytest_edueval.core.requests import GenerateRequest, Reply
from pytest_edueval.core.settings import Given, Settings
from pytest_edueval.engines.reply_text import read_reply_text
from pytest_edueval.engines.threads import DaemonThreads
from pytest_edueval.engines.tool_calls import with_stable_ids

Function = Callable[..., Any]

_ASYNC_CONCURRENCY = 8
_JOINED = (
    "the function got a conversation as one text, without its roles. To keep them, call its "
    "first parameter `messages`"
)


class FunctionSettings(Settings):
    """What `--edueval-model-arg` can set for a function."""

    name: ClassVar[str] = "python"

    revision: Annotated[str, Field(min_length=1)] | None = None
    concurrency: Annotated[int, Field(ge=1, le=4096)] | None = None


class FunctionEngine(Engine):
    """Calls a function for each reply: a plain one on a thread, an `async` one on the event loop.

    `from_spec` or `from_function` makes it. The threads start with the first request, and end in
    `close`.
    """

    timed = True

    def __init__(self, name: str, function: Function, settings: FunctionSettings) -> None:
        self.spec = f"python:{name}"
        self._function = function
        self._settings = settings
        self._source = _source_digest(function)
        self._parameters = _checked_parameters(name, function)
        self._is_async = _is_async(function)
        # A plain function may not be safe to call from several threads at once.
        self._slots = settings.concurrency or (_ASYNC_CONCURRENCY if self._is_async else 1)
        self._free_slots = asyncio.Semaphore(self._slots)
        self._threads = DaemonThreads(self._slots)
        # An item that waits for a judge should not leave the function idle.
        self.concurrency = max(2 * self._slots, 16)

    def supports(self, capability: Capability) -> bool:
        return capability == "generate" or (capability == "tools" and "tools" in self._parameters)

    def remedy(self, capability: Capability) -> str:
        if capability == "tools":
            return "Give the function a parameter called `tools`."
        return "A function only writes replies, so choose a task or a protocol that generates one."

    def fingerprint(self) -> str | None:
        """No hash of source code could tell all that an application's answers depend on."""
        revision = self._settings.revision
        return None if revision is None else fingerprint(self.spec, revision)

    def public_settings(self) -> dict[str, Any]:
        revision = self._settings.revision
        return {"source": self._source} if revision is None else {"revision": revision}

    async def generate(self, request: GenerateRequest) -> Reply:
        call = partial(self._function, self._argument(request.prompt), **self._keywords(request))
        async with self._free_slots:
            start = time.perf_counter()
            returned = await self._call(call)
            seconds = time.perf_counter() - start
        reply = self._as_reply(returned, request)
        if not self._takes_messages and _has_assistant_turn(request.prompt):
            reply = replace(reply, notes=(*reply.notes, _JOINED))
        return reply if reply.seconds is not None else replace(reply, seconds=seconds)

    async def close(self) -> None:
        self._threads.close()

    @cached_property
    def _takes_messages(self) -> bool:
        return next(iter(self._parameters)) == "messages"

    def _argument(self, prompt: Prompt) -> str | list[dict[str, Any]]:
        messages = (Message("user", prompt),) if isinstance(prompt, str) else prompt
        if self._takes_messages:
            return [message.to_wire() for message in messages]
        return "\n\n".join(message.content for message in messages)

    def _keywords(self, request: GenerateRequest) -> dict[str, Any]:
        parameter = self._parameters.get("tools")
        if parameter is None or (not request.tools and parameter.default is not parameter.empty):
            return {}
        return {"tools": plain(request.tools)}

    async def _call(self, call: Callable[[], Any]) -> Any:
        """What the function returns. Whatever it raises is an error, and never a wrong answer."""
        if self._is_async:
            returned = call()
        else:
            returned = await self._threads.run(partial(self._call_on_thread, call))
        try:
            # An `async` function under a plain decorator returns an awaitable, too.
            return await returned if inspect.isawaitable(returned) else returned
        except (GeneratorExit, EngineError):
            raise
        except BaseException as error:  # `sys.exit` and `pytest.fail` raise no `Exception`
            if isinstance(error, asyncio.CancelledError) and _may_be_stopping():
                raise
            raise self._failure(error) from None

    def _call_on_thread(self, call: Callable[[], Any]) -> Any:
        try:
            return call()
        except EngineError:
            raise
        except BaseException as error:
            raise self._failure(error) from None

    def _failure(self, error: BaseException) -> EngineError:
        return EngineError(f"{self.spec} raised {_with_traceback(error)}")

    def _as_reply(self, returned: object, request: GenerateRequest) -> Reply:
        if isinstance(returned, str):
            split = read_reply_text(returned, request.sampling)
            return Reply(split.text, reasoning=split.reasoning)
        if not isinstance(returned, Reply):
            raise EngineError(f"{self.spec} returned {returned!r:.200}, not text or a Reply.")
        if not isinstance(returned.text, str):
            raise EngineError(f"{self.spec} returned a Reply whose text is {returned.text!r:.200}.")
        if not all(isinstance(call, ToolCall) for call in returned.tool_calls):
            raise EngineError(f"{self.spec} returned tool_calls that are not ToolCall objects.")
        return replace(returned, tool_calls=with_stable_ids(returned.tool_calls, request))


def from_function(function: Function, settings: Mapping[str, Any] | None = None) -> Engine:
    """The engine for a function in memory. `settings` may have `revision` and `concurrency`."""
    named = function.func if isinstance(function, partial) else function
    name = getattr(named, "__qualname__", type(named).__qualname__)
    module = getattr(named, "__module__", None)
    return FunctionEngine(f"{module}:{name}", function, FunctionSettings(**(settings or {})))


def from_spec(name: Given, settings: Mapping[str, Given]) -> Engine:
    """The engine for `python:MODULE:FUNCTION`. This imports the module."""
    checked = FunctionSettings(**dict[str, Any](settings))
    module_name, _, function_name = name.value.partition(":")
    parts = [*module_name.split("."), *function_name.split(".")]
    if module_name.endswith(".py") or not all(part.isidentifier() for part in parts):
        raise UsageError(
            f"cannot read the model python:{name.value}. Write python:MODULE:FUNCTION, with the "
            "module as `import` names it: python:app.bot:answer for `answer` in app/bot.py."
        )
    module = _import(module_name, name.base.absolute())
    try:
        function = attrgetter(function_name)(module)
    except AttributeError:
        functions = [key for key, value in vars(module).items() if callable(value)]
        raise UsageError(
            f"{module!r} has no {function_name!r}. {suggest(function_name, functions)}"
        ) from None
    return FunctionEngine(name.value, function, checked)


def _import(module: str, base: Path) -> Any:
    """`base` and the project's folder stay on the path, for what the function imports later."""
    projects = (each for each in (base, *base.parents) if (each / "pyproject.toml").is_file())
    for folder in (next(projects, base), base):
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
    try:
        return import_module(module)
    except (Exception, SystemExit) as error:  # a module may raise anything
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise UsageError(
                f"there is no module {module!r} in {base}, nor an installed one. If it "
                'is in a folder such as src, set pythonpath = ["src"] in pytest\'s configuration.'
            ) from None
        raise UsageError(f"importing {module} raised {_with_traceback(error)}") from None


def _checked_parameters(name: str, function: Function) -> Mapping[str, inspect.Parameter]:
    try:
        signature = inspect.signature(function)
        signature.bind("", **({"tools": []} if "tools" in signature.parameters else {}))
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"{name} cannot be called with a prompt ({error}). Name a function whose first "
            "parameter takes the text, or is called `messages`. Others but `tools` need defaults."
        ) from None
    return signature.parameters


def _is_async(function: Function) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def _may_be_stopping() -> bool:
    """Whether the run has cancelled this call, which Python 3.10 cannot rule out."""
    cancelling = getattr(asyncio.current_task(), "cancelling", None)
    return cancelling is None or cancelling() > 0


def _has_assistant_turn(prompt: Prompt) -> bool:
    return not isinstance(prompt, str) and any(message.role == "assistant" for message in prompt)


def _with_traceback(error: BaseException) -> str:
    """The exception on a line, and then its traceback from below the frame that caught it."""
    frames = error.__traceback__.tb_next if error.__traceback__ else None
    lines = traceback.format_exception(type(error), error, frames)
    return f"{explain(error)}\n{''.join(lines).rstrip()}"


def _source_digest(function: Function) -> str | None:
    """Of its own file. It can show that two shards ran different code, though not the opposite."""
    try:
        return fingerprint(inspect.getsource(inspect.getmodule(function) or function))[:12]
    except (OSError, TypeError):
        return None
