"""Reading a benchmark test's source, to learn how it decides and to refuse one that cannot."""

import ast
import inspect
import sysconfig
import textwrap
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.hashing import fingerprint

_NEVER_ASSERT = {
    *("print", "record", "skip", "suppress", "test"),
    *("isclose", "allclose", "startswith", "endswith", "match", "search"),
}
_CATCH_ASSERTIONS = {"AssertionError", "Exception", "BaseException"}
_BINDINGS = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.NamedExpr, ast.For, ast.withitem)
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


@dataclass(frozen=True)
class Assertions:
    """What a test's source, and that of the helpers that it calls, says of how it decides."""

    fingerprint: str = ""
    """Of the test's own body. It ignores comments, layout and the docstring."""
    helpers: str = ""
    """The same, of the helpers."""
    only_grades: bool = False
    """It records scores, and asserts nothing."""
    has_own_assert: bool = True
    reads_target: bool = True
    may_bypass: bool = False
    """Depending on the attempt, it may end without reaching an assertion."""
    may_skip: bool = False
    """Depending on the attempt, it may skip."""
    uses_xfail: bool = False


def read_assertions(
    name: str, test: Callable[..., Any], helpers: Mapping[str, Any], *, records: bool
) -> Assertions:
    """Read a test. Raises `UsageError` if it would count every item as right.

    Args:
        name: What errors call it.
        test: Its function.
        helpers: What its arguments stand for: its class for `self`, and fixtures' functions.
        records: Its items get scores, from the `record` fixture or from their attempts.
    """
    function = inspect.unwrap(test)
    body = _body(function)
    if body is None:
        return Assertions(fingerprint([]))
    own = list(_walk(body))
    for node in own:
        if slip := _slip(node):
            raise UsageError(f"{name} {slip}, so every item would count as right.")
    found = _Findings()
    found.read(function, helpers)
    if not (found.asserts or found.may_assert or records):
        raise UsageError(f"{name} asserts nothing, so every item would count as right.")
    derived = _derived_from_attempt(own)
    branches = [each for each in own if isinstance(each, ast.If) and _words(each.test) & derived]
    code = (each for each in body if not isinstance(getattr(each, "value", None), ast.Constant))
    raises = any(isinstance(node, ast.Raise) for node in own)
    return Assertions(
        fingerprint([ast.unparse(statement) for statement in code]),
        helpers=fingerprint(found.code[1:]),
        only_grades=records and not (found.asserts or raises),
        has_own_assert=any(isinstance(node, ast.Assert) for node in own),
        reads_target="target" in found.words or found.hands_item_on,
        may_bypass=any(map(_bypasses, branches)),
        may_skip="skip" in found.words and not _skips_whatever_the_attempt(own, derived),
        uses_xfail="xfail" in found.words,
    )


@dataclass
class _Findings:
    """Filled in by `read`, which follows a function's calls into the project's own helpers."""

    asserts: bool = False
    may_assert: bool = False
    """It raises, or calls something whose source is unknown and drops the result."""
    hands_item_on: bool = False
    words: set[str] = field(default_factory=set)
    code: list[list[str]] = field(default_factory=list)
    """That of each function, in the order of reading."""
    _seen: set[Any] = field(default_factory=set)

    def read(self, function: Any, helpers: Mapping[str, Any]) -> None:
        self._seen.add(function)
        body = _body(function) or []
        self.code.append([ast.unparse(each) for each in body if not _is_docstring(each)])
        self.words |= {word for statement in body for word in _words(statement)}
        scope = {**getattr(function, "__globals__", {}), **_closure(function), **helpers}
        nodes = list(_walk(body))
        dropped = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        dropped |= {id(node.context_expr) for node in nodes if isinstance(node, ast.withitem)}
        for node in nodes:
            if isinstance(node, ast.Assert):
                self.asserts = True
            elif isinstance(node, ast.Raise):
                self.asserts |= "AssertionError" in _words(node)
                self.may_assert = True
            elif isinstance(node, ast.Call):
                self._read_call(node, _resolve(node.func, scope), id(node) in dropped, helpers)

    def _read_call(
        self, call: ast.Call, callee: Any, dropped: bool, helpers: Mapping[str, Any]
    ) -> None:
        name = ast.unparse(call.func)
        last = name.rpartition(".")[2]
        module = str(getattr(callee, "__module__", ""))
        if _is_projects_own(callee):
            if callee not in self._seen:
                self.read(callee, {key: helpers[key] for key in helpers.keys() & {"self"}})
            # A fixture may hand out a function that is defined elsewhere.
            self.may_assert |= dropped and name in helpers
            return
        soft = module.startswith("pytest_check") or name.startswith("check.")
        self.asserts |= dropped and (soft or last.startswith("assert") or last == "xfail")
        self.may_assert |= dropped and last not in _NEVER_ASSERT
        self.hands_item_on |= any(getattr(each, "id", "") == "item" for each in call.args)


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _walk(nodes: Collection[ast.AST]) -> Iterator[ast.AST]:
    """Every node, but those in a block whose failed assertions are caught and dropped."""
    for node in nodes:
        yield node
        swallowed = getattr(node, "body", []) if _swallows_assertions(node) else []
        yield from _walk([each for each in ast.iter_child_nodes(node) if each not in swallowed])


def _swallows_assertions(node: ast.AST) -> bool:
    if isinstance(node, ast.With):
        contexts = [_words(each.context_expr) for each in node.items]
        return any("suppress" in words and words & _CATCH_ASSERTIONS for words in contexts)
    if not isinstance(node, ast.Try):
        return False
    return any(
        (handler.type is None or _words(handler.type) & _CATCH_ASSERTIONS)
        and not any(isinstance(each, ast.Raise | ast.Assert) for each in ast.walk(handler))
        and not _words(handler) & {"fail", "xfail"}
        for handler in node.handlers
    )


def _slip(node: ast.AST) -> str | None:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Compare):
        return f"compares `{ast.unparse(node)}`, but asserts nothing of it"
    if not isinstance(node, ast.Assert):
        return None
    if isinstance(node.test, ast.Tuple) and node.test.elts:
        return "asserts a tuple, which is always true"
    if isinstance(node.test, ast.GeneratorExp):
        return "asserts a generator, which is always true. Put it in all()"
    if node.msg:
        sides = {ast.unparse(side).rpartition(".")[2] for side in (node.test, node.msg)}
        if sides == {"answer", "target"}:
            return f"has a comma for == in `{ast.unparse(node)}`"
    return None


def _derived_from_attempt(nodes: Collection[ast.AST]) -> set[str]:
    """`attempt`, and the variables that are computed from it."""
    derived = {"attempt"}
    for node in nodes:
        if isinstance(node, _BINDINGS) and _words(node) & derived:
            assigned = (each for each in ast.walk(node) if isinstance(each, ast.Name))
            derived |= {each.id for each in assigned if isinstance(each.ctx, ast.Store)}
    return derived


def _skips_whatever_the_attempt(nodes: Collection[ast.AST], derived: set[str]) -> bool:
    """Whether no skip can depend on the attempt, in the test or in a helper that is given it."""
    for node in nodes:
        deciding: list[ast.AST] = []
        if isinstance(node, ast.If) and "skip" in _words(node):
            deciding = [node.test]
        elif isinstance(node, ast.Match) and "skip" in _words(node):
            deciding = [node.subject]
        elif isinstance(node, ast.Try) and any("skip" in _words(each) for each in node.handlers):
            deciding = list(node.body)
        if any(_words(each) & derived for each in deciding):
            return False
    return any("skip" in _words(node) for node in nodes)


def _bypasses(branch: ast.If) -> bool:
    """Whether one side returns at once, or only one side asserts."""
    sides = [[type(node) for node in _walk(side)] for side in (branch.body, branch.orelse)]
    returns = any(ast.Return in side and ast.Assert not in side for side in sides)
    return returns or (ast.Assert in sides[0]) != (ast.Assert in sides[1])


def _words(node: ast.AST) -> set[str]:
    """The names and attributes in a piece of code."""
    return {getattr(each, "attr", None) or getattr(each, "id", "") for each in ast.walk(node)}


def _resolve(node: ast.expr, scope: Mapping[str, Any]) -> Any:
    """The object that a dotted name stands for, or None. No code of the project runs for this."""
    if isinstance(node, ast.Attribute):
        owner = _resolve(node.value, scope)
        found = None if owner is None else inspect.getattr_static(owner, node.attr, None)
    else:
        found = scope.get(getattr(node, "id", ""))
    if isinstance(found, staticmethod | classmethod) or inspect.ismethod(found):
        found = found.__func__
    return inspect.unwrap(found) if inspect.isfunction(found) else found


def _closure(function: Any) -> Mapping[str, Any]:
    try:
        return inspect.getclosurevars(function).nonlocals
    except (TypeError, ValueError):
        return {}


def _is_projects_own(callee: Any) -> bool:
    if not inspect.isfunction(callee) or callee.__module__.startswith("pytest_edueval."):
        return False
    return not callee.__code__.co_filename.startswith(_LIBRARIES) and _body(callee) is not None


def _body(function: Any) -> list[ast.stmt] | None:
    try:
        [definition] = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    except (OSError, SyntaxError, TypeError, ValueError):
        return None
    return list(getattr(definition, "body", [definition]))
