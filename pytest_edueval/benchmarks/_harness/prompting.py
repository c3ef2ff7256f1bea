"""The requests that a task makes of each document, built in lm-eval's order."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any
from unittest.mock import patch

from pytest_edueval.benchmarks._harness.building import SEED
from pytest_edueval.core.errors import DataError, DataWarning, some
from pytest_edueval.core.messages import Message

_MARK = "\0chat\0"


@dataclass(frozen=True)
class Prompting:
    """How a task's prompts are to be made."""

    shots: int
    chat: bool
    multiturn: bool
    system: str | None
    same_examples: bool
    first: float | None


@dataclass(frozen=True, slots=True)
class Chat:
    """Messages that wait for the model's chat template, and any text around them."""

    messages: tuple[Message, ...]
    continue_last: bool
    before: str = ""
    after: str = ""


@dataclass(frozen=True, slots=True)
class TaskRequest:
    """One of lm-eval's requests. A rolling likelihood has its text as the continuation."""

    kind: str
    context: str | Chat
    continuation: str = ""
    generation_kwargs: Mapping[str, Any] = field(default_factory=dict)
    repeats: int = 1

    @property
    def generates(self) -> bool:
        return self.kind == "generate_until"


@dataclass(frozen=True, slots=True)
class Document:
    """One row of a task's data, and what is asked about it."""

    number: int
    row: Any
    target: Any
    """As lm-eval has it: for multiple choice, often the right option's position."""
    requests: tuple[TaskRequest, ...]


def build_documents(task: Any, name: str, prompting: Prompting) -> list[Document]:
    """All of a task's documents. Examples come from one random stream, so none can be skipped."""
    task.set_config("num_fewshot", prompting.shots)
    task.set_fewshot_seed(SEED)
    drawn = _watch_examples(task)
    rows = task.eval_docs
    first = prompting.first
    if first is not None and first < 1:
        first = math.ceil(len(rows) * first)
    documents, leaked = [], []
    with _rendering_once(task):
        for number, row in enumerate(islice(rows, None if first is None else int(first))):
            if prompting.same_examples:
                task.set_fewshot_seed(SEED)
            drawn.clear()
            requests = _requests(task, number, row, prompting)
            documents.append(Document(number, row, task.doc_to_target(row), requests))
            if row in drawn:
                leaked.append(f"{name}-{number}")
    if leaked:
        warnings.warn(
            f"{len(leaked):,} of {name}'s items are among their own examples, with their answers, "
            f"as they are in lm-eval: {some(leaked)}",
            DataWarning,
            stacklevel=1,
        )
    return documents


@contextmanager
def _rendering_once(task: Any) -> Iterator[None]:
    """lm-eval fills in an example's templates anew for each prompt that has the example."""
    with ExitStack() as stack:
        for name in ("doc_to_text", "doc_to_choice", "doc_to_target"):
            if method := getattr(task, name, None):
                stack.enter_context(patch.object(task, name, _remembering(method)))
        yield


def _remembering(render: Callable[..., Any]) -> Callable[..., Any]:
    """Only an example comes with its own template. A function may draw at random, so it is run."""
    known: dict[tuple[int, str], tuple[Any, Any]] = {}

    def render_once(doc: Any, *rest: Any, **keywords: Any) -> Any:
        if not (rest and isinstance(rest[0], str)) or "random" in rest[0]:
            return render(doc, *rest, **keywords)
        key = id(doc), rest[0]
        if key not in known:
            known[key] = doc, render(doc, *rest)  # holding the row keeps its id from being reused
        return known[key][1]

    return render_once


def _watch_examples(task: Any) -> list[Any]:
    """A list to which the task's sampler adds each example that it draws."""
    drawn: list[Any] = []
    if hasattr(task, "sampler"):
        sample = task.sampler.sample

        def sample_and_keep(*arguments: Any, **keywords: Any) -> Any:
            examples = sample(*arguments, **keywords)
            drawn.extend(examples)
            return examples

        task.sampler.sample = sample_and_keep
    return drawn


def _requests(task: Any, number: int, row: Any, prompting: Prompting) -> tuple[TaskRequest, ...]:
    chats: list[Chat] = []

    # There is no model yet, so this template leaves a mark where its text will stand.
    def template(messages: Sequence[Mapping[str, Any]], add_generation_prompt: bool = True) -> str:
        own = tuple(Message(each["role"], each["content"]) for each in messages)
        chats.append(Chat(own, continue_last=not add_generation_prompt))
        return f"{_MARK}{len(chats) - 1}{_MARK}"

    chat = {
        "apply_chat_template": prompting.chat,
        "chat_template": template if prompting.chat else None,
    }
    context = task.fewshot_context(
        row,
        num_fewshot=prompting.shots,
        system_instruction=prompting.system,
        fewshot_as_multiturn=prompting.multiturn,
        gen_prefix=task.doc_to_prefix(row),
        **chat,
    )
    metadata = (task.config.task, number, task.config.repeats)
    built = task.construct_requests(doc=row, ctx=context, metadata=metadata, **chat)
    instances = sorted(built if isinstance(built, list) else [built], key=lambda each: each.idx)
    return tuple(_request(instance, chats) for instance in instances)


def _request(instance: Any, chats: Sequence[Chat]) -> TaskRequest:
    kind, repeats = instance.request_type, instance.repeats or 1
    texts = instance.args if kind != "generate_until" else instance.args[:1]
    if not all(isinstance(text, str) for text in texts):
        raise DataError(
            f"{instance.task_name}: document {instance.doc_id} gives {texts!r}, not text."
        )
    if kind == "loglikelihood_rolling":
        return TaskRequest(kind, "", instance.args[0], repeats=repeats)
    context, second = instance.args
    if chats and _MARK in context:
        before, place, after = context.split(_MARK)
        chat = chats[int(place)]
        context = Chat(chat.messages, chat.continue_last, before, after)
    if kind == "generate_until":
        return TaskRequest(kind, context, generation_kwargs=second, repeats=repeats)
    return TaskRequest(kind, context, second, repeats=repeats)
