"""Putting a document's requests to the model, and reading the responses back from the turns."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from typing import Any

from pytest_edueval.benchmarks._harness.evaluating import Answered
from pytest_edueval.benchmarks._harness.generation import sampling_of
from pytest_edueval.benchmarks._harness.prompting import Chat, TaskRequest
from pytest_edueval.core.errors import EngineError, FatalEngineError
from pytest_edueval.core.messages import Prompt
from pytest_edueval.core.model import Model
from pytest_edueval.core.requests import Reply, TextScore, Turn

_NO_SYSTEM = "the chat template refused the system message, so it was left out, as lm-eval does"


async def ask(requests: Sequence[TaskRequest], model: Model, given: Mapping[str, Any]) -> list[str]:
    """Make all the requests at once, so that they can share a prefix. Return any notes.

    `given` has the generation settings that the user gave.
    """
    notes: list[str] = []
    as_messages = all(each.generates for each in requests) and not model.supports("render_chat")
    prompts: dict[str | Chat, Prompt] = {}
    for context in dict.fromkeys(request.context for request in requests):
        if isinstance(context, str):
            prompts[context] = context
        elif as_messages:
            prompts[context] = context.messages
        else:
            prompts[context] = context.before + await _render(context, model, notes) + context.after
    calls: list[Awaitable[object]] = []
    for request in requests:
        prompt = prompts[request.context]
        if request.generates:
            sampling = sampling_of(request.generation_kwargs, given)
            calls += [model.generate(prompt, **sampling) for _ in range(request.repeats)]
        else:
            rolling = request.kind == "loglikelihood_rolling"
            text = request.continuation
            calls.append(model.score_text(str(prompt), text, rolling=rolling, truncate=not rolling))
    await asyncio.gather(*calls)
    return list(dict.fromkeys(notes))


def responses(requests: Sequence[TaskRequest], turns: Sequence[Turn]) -> list[Answered]:
    """What `ask` got for each request, in the forms that lm-eval's models return."""
    results = iter(turn.result for turn in turns)
    answered = []
    for request in requests:
        if request.generates:
            own = [_response(request, next(results)) for _ in range(request.repeats)]
        else:
            own = [_response(request, next(results))] * request.repeats
        answered.append(Answered(request.kind, own))
    return answered


def _response(request: TaskRequest, result: object) -> Any:
    if isinstance(result, Reply):
        return result.text
    assert isinstance(result, TextScore)
    if request.kind == "loglikelihood_rolling":
        return result.logprob
    return result.logprob, result.is_greedy


async def _render(chat: Chat, model: Model, notes: list[str]) -> str:
    try:
        return await model.render_chat(chat.messages, continue_last=chat.continue_last)
    except EngineError as error:
        others = [message for message in chat.messages if message.role != "system"]
        if isinstance(error, FatalEngineError) or len(others) == len(chat.messages):
            raise
    notes.append(_NO_SYSTEM)
    return await model.render_chat(others, continue_last=chat.continue_last)
