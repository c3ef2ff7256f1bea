"""Upstream's rules for reading a reply, with every quirk, so that its scores can be reproduced.

They differ from upstream's code in two ways: nothing is executed, and nothing raises.
"""

import ast
import json
import operator
import re
from collections.abc import Callable, Iterator, Sized
from contextlib import suppress
from typing import Any

from pytest_edueval.core.replies import THINK_CLOSE, THINK_OPEN
from pytest_edueval.core.requests import Reply

_LONGEST_ARITHMETIC = 1000
_MOST_BITS = 10_000
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitXor: operator.xor,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


def whole_reply(reply: Reply) -> str:
    """Upstream knows nothing of reasoning tags, and so reads what is between them too."""
    text = f"{THINK_OPEN}{reply.reasoning}{THINK_CLOSE}" * bool(reply.reasoning) + reply.text
    return (
        text.partition("<|endoftext|>")[0]
        .replace("<pad>", " ")
        .replace("<end_of_turn>", " ")
        .strip()
    )


def find_answer(
    text: str, model: str, *, august: bool, blank_is_none: bool = False
) -> dict[str, Any]:
    """The first JSON object if it has an answer, else whatever looks like the two fields."""
    fields = _parse(next(_spans(text), ""))
    if "answer" not in fields:
        found = {key: _search(text, key) for key in ("reasoning", "answer")}
        fields = {key: value for key, value in found.items() if value is not None}
    if blank_is_none and fields.get("answer") in (None, ""):
        fields.pop("answer", None)
    tries_boxed = "Llama-3.1" in model and (august or "boxed" in text[-30:])
    if "answer" not in fields and tries_boxed and (boxed := re.search(r"\\boxed\{(\w+)\}", text)):
        fields["answer"] = boxed[1]
    return fields


def find_solution(text: str) -> dict[str, Any]:
    """The last JSON object, if it has a solution."""
    fields = _parse(["", *_spans(text)][-1])
    return {} if fields.get("solution") is None else fields


def reasoning_length(fields: dict[str, Any]) -> int:
    """Of a list or an object, that is its number of elements."""
    reasoning = fields.get("reasoning")
    return len(reasoning) if isinstance(reasoning, Sized) else 0


def stringify(value: Any) -> str:
    try:
        return str(value)
    except RecursionError:
        return "..."


def first_number(text: str) -> int | float | None:
    """The first number in the text, after working out any arithmetic that has a `/` in it."""
    text = text.replace("$", "").strip().replace(",", "")
    if (
        "/" in text
        and len(text) <= _LONGEST_ARITHMETIC
        and re.fullmatch(r"[-+*/%^().\deE\s]+", text)
    ):
        with suppress(
            SyntaxError, ArithmeticError, TypeError, ValueError, MemoryError, RecursionError
        ):
            text = str(float(_work_out(ast.parse(text, mode="eval").body)))
    if not (number := re.search(r"-?\d+(?:\.\d+)?", text)):
        return None
    value = float(number[0])
    return int(value) if value.is_integer() else value


def _work_out(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=int() | float() as value):
            return value
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_work_out(operand))
        case ast.BinOp(op=op) if type(op) in _OPERATORS:
            left, right = _work_out(node.left), _work_out(node.right)
            if isinstance(op, ast.Pow) and int(abs(left)).bit_length() * abs(right) > _MOST_BITS:
                raise OverflowError
            return _OPERATORS[type(op)](left, right)
    raise ValueError("not arithmetic")


def _spans(text: str) -> Iterator[str]:
    """Each outermost pair of braces. Those within strings count like any other."""
    depth = start = 0
    for brace in re.finditer("[{}]", text):
        if brace[0] == "{":
            start, depth = start if depth else brace.start(), depth + 1
        elif depth:
            depth -= 1
            if not depth:
                yield text[start : brace.end()]


def _parse(span: str) -> dict[str, Any]:
    try:
        return dict(json.loads(span.replace("\n", "")))
    except (ValueError, RecursionError):
        return {}


def _search(text: str, key: str) -> str | None:
    for pattern in (
        rf'"{key}"\s*:\s*"([^"]*)"',
        rf'"{key}"\s*:\s*([^,\s]*)',
        rf"{key}\s*:\s*([^,\s]*)",
    ):
        if match := re.search(pattern, text):
            return match[1]
    return None
