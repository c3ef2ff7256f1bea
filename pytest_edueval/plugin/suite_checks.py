"""Refusing a benchmark test that would count every item as right."""

import ast
import inspect
import sys
import textwrap
from typing import Any

import pytest

from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.hashing import fingerprint


def check_suite(metafunc: pytest.Metafunc) -> bool:
    """Return whether the test only grades: it records scores, and has no `assert` of its own."""
    name, function = metafunc.definition.nodeid, inspect.unwrap(metafunc.function)
    if "item" not in metafunc.fixturenames:
        raise UsageError(f"{name} is marked evaluate, so it must take `item` or `attempt`.")
    statements = _statements(function)
    if statements is None:
        statements = {ast.Call}
    elif "record" in metafunc.fixturenames and not statements & {ast.Assert, ast.Raise}:
        return True
    if not statements & {ast.Assert, ast.Raise, ast.Call}:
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


def _statements(function: Any) -> set[type[ast.AST]] | None:
    body = _body(function)
    return None if body is None else {type(node) for each in body for node in ast.walk(each)}


def _body(function: Any) -> list[ast.stmt] | None:
    try:
        [definition] = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    except (OSError, SyntaxError, TypeError, ValueError):
        return None
    return list(getattr(definition, "body", [definition]))
