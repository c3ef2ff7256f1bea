"""Reading a reply by the tokenizer's own `response_template`, through transformers' parser."""

import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_edueval.core.errors import FatalEngineError, explain
from pytest_edueval.core.messages import ToolCall
from pytest_edueval.engines.tokens.jobs import Generation, Ids
from pytest_edueval.engines.tool_calls import parse_call

_REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")
Event = Mapping[str, Any]


@dataclass(frozen=True)
class Response:
    """A reply's parts as the model wrote them, with any white space and special tokens."""

    reasoning: str
    content: str
    calls: tuple[ToolCall, ...]


class ResponseReader:
    """Parses replies. A `Decoder` makes one for a tokenizer that has a response template."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._template = tokenizer.response_template
        # A parser that takes text cannot tell a control token from the same text spelled out.
        parameters = inspect.signature(tokenizer.get_response_parser).parameters
        self._takes_ids = "token_ids" in parameters and tokenizer.is_fast

    def fits(self, prompt: Ids, question: str) -> bool:
        """Whether it finds where the reply starts in this prompt, which asks `question`."""
        try:
            parser = self._parser(self._template, prompt, ())
        except Exception as error:  # a template may be wrong in any way
            problem = f"the tokenizer's response_template cannot be used: {explain(error)}"
            raise FatalEngineError(problem) from None
        return not any(question in event.get("text", "") for event in parser.initial_events)

    def read(self, job: Generation, output: Ids) -> Response | None:
        """The parts of `output`, or None if the template cannot parse it."""
        for template in (self._template, _with_calls_as_text(self._template)):
            try:
                parser = self._parser(template, job.prompt, job.request.tools)
                events = parser.feed(output if self._takes_ids else self._tokenizer.decode(output))
                events += parser.finalize()[1]
            except (ValueError, LookupError, TypeError, RecursionError):
                continue
            reasoning, content = _text_of(events, _REASONING_FIELDS), _text_of(events, ["content"])
            return Response(reasoning, content, tuple(_calls_of(events)))
        return None

    def _parser(self, template: Any, prompt: Ids, tools: Sequence[Mapping[str, Any]]) -> Any:
        options: dict[str, Any] = {"token_ids": True} if self._takes_ids else {}
        if tools:
            options["tools"] = [dict(tool) for tool in tools]
        return self._tokenizer.get_response_parser(template, prefix=prompt, **options)


def _with_calls_as_text(template: Mapping[str, Any]) -> Mapping[str, Any]:
    """A template that keeps calls as they were written, for a reply with a malformed one."""
    fields = dict(template["fields"])
    if "tool_calls" in fields:
        calls = fields["tool_calls"] | {"content": "text", "content_args": {}}
        if calls.pop("transform_each", False):
            del calls["transform"]
        fields["tool_calls"] = calls
    return {**template, "fields": fields}


def _text_of(events: Sequence[Event], fields: Sequence[str]) -> str:
    """All the text of these fields. The parsed message would hold only their last parts."""
    chunks = (event for event in events if event["type"] == "region_chunk")
    return "".join(chunk["text"] for chunk in chunks if chunk["field"] in fields)


def _calls_of(events: Sequence[Event]) -> Iterator[ToolCall]:
    for event in events:
        if event["type"] == "region_close" and event["field"] == "tool_calls":
            value = event["value"]
            yield from map(_call, value if isinstance(value, list) else [value])


def _call(value: Any) -> ToolCall:
    """One call, from a value that should be `{"function": {"name": ..., "arguments": ...}}`."""
    function = value.get("function", value) if isinstance(value, Mapping) else value
    if isinstance(function, str):
        as_json = parse_call("", function)
        function = function if as_json.unparsed is not None else as_json.arguments
    if not (isinstance(function, Mapping) and isinstance(function.get("name"), str)):
        written = function if isinstance(function, str) else json.dumps(function)
        return ToolCall("", unparsed=written)
    arguments = function.get("arguments", function.get("parameters", {}))
    if not isinstance(arguments, str | dict):
        arguments = json.dumps(arguments)
    return parse_call(function["name"], arguments)
