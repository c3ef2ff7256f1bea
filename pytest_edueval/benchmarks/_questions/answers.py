"""The answer in a reply, in such a form that it equals the item's target when it is right."""

import asyncio
import json
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.messages import ToolCall
from pytest_edueval.core.requests import Reply
from pytest_edueval.scoring.letters import extract_letter
from pytest_edueval.scoring.marking import (
    Marked,
    Tolerance,
    mark_contained,
    mark_formula,
    mark_number,
    mark_text,
)


async def read_reply(
    item: Item, reply: Reply, tolerance: Tolerance | None = None, *, decimal_comma: bool = False
) -> Attempt:
    """The attempt at an item that is right or wrong."""
    kind, keys = item.meta["kind"], item.meta["answers"]
    context: dict[str, Any] = {"cut_off": reply.cut_off, "question": item.question}
    # A call is no answer to a question that expects text. An application may list its own, though.
    if kind == "calls" or (reply.tool_calls and ("tools" in item.meta or not reply.text.strip())):
        marked = _mark_calls(reply.tool_calls, item.target)
    elif kind == "choice":
        letters = item.meta["letters"]
        marked = Marked(extract_letter(reply.text, letters, options=item.options, **context))
    elif kind == "contains":
        marked = mark_contained(reply.text, keys, cut_off=reply.cut_off)
    elif kind == "number":
        marked = mark_number(reply.text, keys, tolerance=tolerance, **context)
        # A model that is asked in German may write 1.450 in either convention.
        if decimal_comma and not marked.right:
            marked = mark_number(reply.text, keys, tolerance=tolerance, decimal="comma", **context)
    elif kind == "math":  # formulas are compared in another process, for which a thread waits
        marked = await asyncio.to_thread(
            mark_formula, reply.text, keys, tolerance=tolerance, **context
        )
    else:
        marked = await asyncio.to_thread(mark_text, reply.text, keys, **context)
    return Attempt(item.target if marked.right else marked.answer, details=marked.details)


def _mark_calls(calls: Sequence[ToolCall], target: Any) -> Marked:
    """Right if the calls are the expected ones, in any order."""
    made = [
        {"name": call.name, "arguments": call.unparsed or dict(call.arguments)} for call in calls
    ]
    if not made:
        return Marked(None)
    wanted = target if isinstance(target, list) else [target]
    right = Counter(map(_comparable, made)) == Counter(map(_comparable, wanted))
    answer: Any = made[0] if len(made) == 1 else made
    if not right and answer == target:  # to Python, though not to JSON
        answer = json.dumps(answer, ensure_ascii=False)
    return Marked(answer, right)


def _comparable(value: Any) -> Hashable:
    """An argument that is null counts as left out. `true` is not 1, as it would be in Python."""
    if isinstance(value, Mapping):
        return frozenset((key, _comparable(v)) for key, v in value.items() if v is not None)
    if isinstance(value, list | tuple):
        return tuple(map(_comparable, value))
    return isinstance(value, bool), value
