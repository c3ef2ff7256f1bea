"""Refusing a benchmark test that would count every item as right."""

import ast
import inspect
import sys
import textwrap
from typing import Any

import pytest

from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.hashing import fingerprint

_NEVER_ASSERT = {
    "print",
    "isclose",
    "allclose",
    "startswith",
    "endswith",
    "match",
    "search",
    "skip",
}


def check_suite(metafunc: pytest.Metafunc) -> bool:
    """Return whether the test only grades: it records scores, and has no `assert` of its own."""
    name, function = metafunc.definition.nodeid, inspect.unwrap(metafunc.function)
    if "item" not in metafunc.fixturenames:
        raise UsageError(f"{name} is marked evaluate, so it must take `item` or `attempt`.")
    body = _body(function)
    nodes = [node for statement in body or () for node in ast.walk(statement)]
    if slip := next(filter(None, map(_slip, nodes)), None):
        raise UsageError(f"{name} {slip}, so every item would count as right.")
    statements = set(map(type, nodes))
    if body is not None and not statements & {ast.Assert, ast.Raise}:
        if "record" in metafunc.fixturenames:
            return True
        if not any(map(_may_assert, nodes)):
            raise UsageError(f"{name} asserts nothing, so every item would count as right.")
    rewritten = "@pytest_ar" in function.__globals__
    if sys.flags.optimize and not (rewritten and ast.Assert in statements):
        raise UsageError(
            f"python -O strips the assertions that {name} relies on, so every item would count "
            "as right. Run without -O and PYTHONOPTIMIZE."
        )
    return False


def code_fingerprint(function: Any) -> str:
    """It ignores comments, layout and the docstring."""
    body = _body(inspect.unwrap(function)) or []
    code = (each for each in body if not isinstance(getattr(each, "value", None), ast.Constant))
    return fingerprint([ast.unparse(statement) for statement in code])


def _slip(node: ast.AST) -> str | None:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Compare):
        return f"compares `{ast.unparse(node)}`, but asserts nothing of it"
    if isinstance(node, ast.Assert) and isinstance(node.test, ast.Tuple) and node.test.elts:
        return "asserts a tuple, which is always true"
    if isinstance(node, ast.Assert) and node.msg:
        sides = {ast.unparse(side).rpartition(".")[2] for side in (node.test, node.msg)}
        if sides == {"answer", "target"}:
            return f"has a comma for == in `{ast.unparse(node)}`"
    return None


def _may_assert(node: ast.AST) -> bool:
    """A call whose result is not used, as that of a helper that asserts would not be."""
    call = node.value if isinstance(node, ast.Expr) else getattr(node, "context_expr", None)
    if not isinstance(call, ast.Call):
        return False
    return ast.unparse(call.func).rpartition(".")[2] not in _NEVER_ASSERT


def _body(function: Any) -> list[ast.stmt] | None:
    try:
        [definition] = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    except (OSError, SyntaxError, TypeError, ValueError):
        return None
    return list(getattr(definition, "body", [definition]))
