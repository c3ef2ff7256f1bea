"""The benchmarks that a project's Python files define, found without importing any of them.

A configured gate may name a benchmark whose file is not collected in some run. This is how such a
name is told from a misspelling.
"""

import ast
import os
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path

from pytest_edueval.benchmarks import questions
from pytest_edueval.core.errors import EduevalError

_PACKAGE = "pytest_edueval"
_NOT_SOURCE = {"node_modules", "site-packages", "__pycache__", _PACKAGE}


def project_benchmarks(root: Path) -> dict[str, Path]:
    """The name of each benchmark that is defined under `root`, with its file."""
    modules = dict(_modules(root))
    makers = _makers(modules.values())
    return {name: path for path, tree in modules.items() for name in _names(path, tree, makers)}


def _modules(root: Path) -> Iterator[tuple[Path, ast.Module]]:
    for folder, inner, files in os.walk(root):
        inner[:] = [name for name in inner if name[0] != "." and name not in _NOT_SOURCE]
        for path in (Path(folder, name) for name in files if name.endswith(".py")):
            try:
                source = path.read_bytes()
                if b"edueval" in source or b"evaluate" in source:
                    with warnings.catch_warnings():
                        warnings.simplefilter("ignore")
                        tree = ast.parse(source)
                    yield path, tree
            except (OSError, SyntaxError, ValueError, RecursionError):
                continue


def _makers(trees: Collection[ast.Module]) -> set[str]:
    """The names of the classes and functions that make benchmarks."""
    from pytest_edueval import benchmarks

    makers = {"Benchmark"}
    classes = []
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith(_PACKAGE):
            ours = (each for each in node.names if each.name in (*benchmarks.__all__, "Benchmark"))
            makers.update(each.asname or each.name for each in ours)
        elif isinstance(node, ast.ClassDef):
            classes.append(node)
    known = 0
    while known < len(makers):  # subclasses of subclasses
        known = len(makers)
        makers.update(each.name for each in classes if makers & set(map(_last_name, each.bases)))
    return makers


def _names(path: Path, tree: ast.Module, makers: set[str]) -> Iterator[str]:
    if path.match("test_*.py") or path.match("*_test.py"):
        yield from _assigned_names(tree.body)
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef) and node.name in makers:
            yield from _assigned_names(node.body)
        if not isinstance(node, ast.Call):
            continue
        if _last_name(node.func) == "evaluate" and "mark" in ast.unparse(node.func):
            for call in (each for each in ast.walk(node) if isinstance(each, ast.Call)):
                yield from _given_names(call, tree)
        elif _last_name(node.func) in makers or "benchmarks." in ast.unparse(node.func):
            yield from _given_names(node, tree)


def _assigned_names(body: list[ast.stmt]) -> Iterator[str]:
    for statement in body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            if _last_name(target) == "name":
                yield from _texts(statement.value)


def _given_names(call: ast.Call, tree: ast.Module) -> Iterator[str]:
    named = [keyword.value for keyword in call.keywords if keyword.arg == "name"]
    maker = _last_name(call.func)
    if named:
        yield from _texts(named[0])
    elif maker == "harness" and call.args:
        # A name that is not written in the call, as in a loop, is somewhere else in the file.
        yield from _texts(call.args[0]) or _texts(tree)
    elif maker == "text":
        yield maker
    elif maker == "questions" and call.args:
        for text in _texts(call.args[0])[-1:]:
            try:
                yield questions(Path(text)).name
            except EduevalError:
                continue


def _texts(node: ast.AST | None) -> list[str]:
    constants = (each for each in ast.walk(node) if isinstance(each, ast.Constant)) if node else ()
    return [each.value for each in constants if isinstance(each.value, str)]


def _last_name(node: ast.expr) -> str:
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))
