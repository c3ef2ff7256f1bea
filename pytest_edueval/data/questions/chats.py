"""Cells that hold a chat's messages, the tools on offer, or the calls that are expected."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal, TypedDict
from unicodedata import normalize

from pytest_edueval.core.errors import suggest
from pytest_edueval.core.messages import Message, ToolCall
from pytest_edueval.data.questions.rows import Cell, Row, as_value, is_empty
from pytest_edueval.data.questions.source import Source

_ROLES: dict[str, Literal["system", "user", "assistant", "tool"]] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}
_MESSAGE_KEYS = {"role", "content", "tool_calls", "tool_call_id"}
_NOT_A_CALL = 'a call is not of the form {"name": ..., "arguments": {...}}. Write it so.'


class Call(TypedDict):
    """A tool call as an item's target and an attempt's answer have it."""

    name: str
    arguments: dict[str, Any]


def is_chat(row: Row) -> bool:
    """Whether its question is a list of messages. As JSON text, one object is a question."""
    cell = row.fields.get("question")
    is_list = isinstance(cell, list) or (isinstance(cell, str) and cell.lstrip().startswith("["))
    return is_list and any("role" in entry for entry in _objects(cell))


def read_messages(source: Source, row: Row) -> tuple[Message, ...]:
    """The messages of a question that is a chat in OpenAI's format. Any other has none."""
    if not is_chat(row):
        return ()
    entries = _objects(row.fields.get("question"))
    unsent = sorted({k for e in entries for k, v in e.items() if v is not None} - _MESSAGE_KEYS)
    if unsent:
        source.note(f"the {' and '.join(map(repr, unsent))} of a message is not sent")
    return tuple(_message(source, row.place, entry) for entry in entries)


def read_tools(source: Source, row: Row) -> tuple[dict[str, Any], ...]:
    """The row's tools in OpenAI's format. A function's bare schema is wrapped in it."""
    cell = row.fields.get("tools")
    if is_empty(cell) or cell == "[]":
        return ()
    functions = [entry.get("function", entry) for entry in _objects(cell)]
    if not functions or not all(map(_has_name, functions)):
        raise source.refusal(
            row.place,
            'the tools are not a list such as [{"type": "function", "function": {"name": ..., '
            '"parameters": {...}}}]. Write them so.',
            source.mapping(tools=""),
        )
    return tuple({"type": "function", "function": _openai_function(each)} for each in functions)


def holds_tools(cell: Cell) -> bool:
    """Whether a cell of a column called `tools` is meant as schemas, and is not "saw, drill"."""
    return bool(_objects(cell)) or (isinstance(cell, str) and cell.lstrip().startswith("[{"))


def read_calls(source: Source, row: Row) -> tuple[Call, ...]:
    """The calls of an answer that is one call or a list of them. Any other answer has none."""
    cell = row.fields.get("answer")
    if isinstance(cell, str) and is_empty(row.fields.get("tools")):
        return ()  # the reply itself may be meant to be this JSON
    functions = [entry.get("function", entry) for entry in _objects(cell)]
    if not all(map(_has_name, functions)):
        return ()
    offered = [tool["function"]["name"] for tool in read_tools(source, row)]
    if any(each.keys() - {"name", "arguments"} for each in functions):
        if offered:
            raise source.error(row.place, _NOT_A_CALL)
        return ()
    calls = [_call(source, row.place, each) for each in functions]
    for call in calls:
        if offered and call.name not in offered:
            problem = f"the answer calls {call.name!r}, which is none of the row's tools."
            raise source.error(row.place, f"{problem} {suggest(call.name, offered)}")
    return tuple(Call(name=call.name, arguments=dict(call.arguments)) for call in calls)


def _objects(cell: Cell) -> list[dict[str, Any]]:
    """The objects of a cell that is one or a list of them, be it as JSON text."""
    value = cell
    if isinstance(cell, list | dict):
        value = as_value(cell)
    elif isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            value = json.loads(cell)
    entries: list[Any] = value if isinstance(value, list) else [value]
    return entries if all(isinstance(entry, dict) for entry in entries) else []


def _has_name(function: object) -> bool:
    return isinstance(function, dict) and isinstance(function.get("name"), str)


def _openai_function(function: Mapping[str, Any]) -> dict[str, Any]:
    """Anthropic's format calls the parameters `input_schema`."""
    return {
        "parameters" if key == "input_schema" else key: value
        for key, value in function.items()
        if key != "type"
    }


def _message(source: Source, place: str, entry: Mapping[str, Any]) -> Message:
    role = _ROLES.get(str(entry.get("role")).strip().lower())
    if role is None:
        raise source.refusal(
            place, f"a message has the role {entry.get('role')!r}. Use one of {', '.join(_ROLES)}."
        )
    calls = tuple(
        _call(source, place, each.get("function", each), str(each.get("id") or ""))
        for each in _objects(entry.get("tool_calls"))
    )
    if entry.get("content") is None and not calls:
        raise source.refusal(place, f"a message of the {role} has no content. Fill it in.")
    call_id = entry.get("tool_call_id")
    return Message(
        role,
        _content(source, place, entry.get("content")),
        tool_calls=calls,
        tool_call_id=None if call_id is None else str(call_id),
    )


def _content(source: Source, place: str, content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        return json.dumps(content, ensure_ascii=False)
    texts = [part.get("text") if isinstance(part, dict) else part for part in content]
    if not all(isinstance(text, str) for text in texts):
        raise source.error(place, "a message has a part that is not text. Only text can be sent.")
    return "\n".join(map(str, texts))


def _call(source: Source, place: str, function: Any, id_: str = "") -> ToolCall:
    arguments = _objects(function.get("arguments") or {}) if _has_name(function) else []
    if len(arguments) != 1:
        raise source.error(place, _NOT_A_CALL)
    composed = normalize("NFC", json.dumps(arguments[0], ensure_ascii=False))  # as a model writes é
    return ToolCall(function["name"], json.loads(composed), id=id_)
