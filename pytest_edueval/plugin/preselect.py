"""Ruling a task out from `-k`, `-m` and node ids, before its data is loaded.

pytest still makes the real selection. This only answers "could any item be selected?", and
says yes when it cannot tell.
"""

import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import pytest

from pytest_edueval.plugin.compat import Expression

_MOST_UNKNOWNS = 8
_ROW = re.compile(r"(?P<before>.*?)(?P<row>\d*\]?)")


class Preselector:
    """The selection as it bears on one marked function. `Collector` asks it before loading."""

    def __init__(self, definition: pytest.Item, known_names: Collection[str]) -> None:
        """`known_names` are those of all benchmarks, groups and tasks."""
        config = definition.config
        self._keyword = _compile(config.option.keyword)
        self._mark = _compile(config.option.markexpr)
        self._function = definition.name
        self._keyword_text = config.option.keyword.lower()
        self._file_name = definition.path.stem.removeprefix("test_").lower()
        self._known = [name.lower() for name in known_names]
        self._marks = {mark.name for mark in definition.iter_markers()} | {"parametrize"}
        # A hook may yet add any registered marker to an item.
        self._possible_marks = [
            re.split("[:(]", line)[0].lower() for line in config.getini("markers")
        ]
        self._words = [
            *(node.name for node in definition.listchain()[2:]),
            *definition.listextrakeywords(),
            *vars(getattr(definition, "function", object)),
            *self._marks,
        ]
        arguments = [
            argument for argument in config.args if not _names_other_file(argument, definition)
        ]
        by_id = all("[" in argument.partition("::")[2] for argument in arguments)
        self._file_is_named = any(_path_of(each, config) == definition.path for each in arguments)
        self._node_ids = arguments if by_id else []

    def wants_benchmark(self, name: str) -> bool:
        """For a benchmark whose tasks are still unknown.

        Unless its file is named, the name of another scope or test does not select it, even as a
        part of its own name. So `-k mmlu` neither loads nor needs what `mmlu_pro` does.
        """
        if not self.wants_function() or (self._node_ids and not self.names_item_of(name)):
            return False
        words = [word.lower() for word in (*self._words, name)]

        def matches(term: str, _: bool) -> bool | None:
            term = term.lower()
            if term.strip("/") in words:
                return True
            if self._is_name(term) and not self._file_is_named:
                return False
            return None if not term.startswith("test_") else any(term in each for each in words)

        return _could_hold(self._keyword, matches)

    def names_benchmark(self, name: str) -> bool:
        """Whether the command line names its file, or `-k` spells out its name or its file's."""
        spelt = (name.lower(), self._file_name, self._function.lower())
        return self._file_is_named or any(each in self._keyword_text for each in spelt)

    def wants_function(self) -> bool:
        """Whether `-m` could select any of its items."""
        return _could_hold(
            self._mark, lambda name, args: (name in self._marks and not args) or None
        )

    def names_item_of(self, scope: str) -> bool:
        """Whether a node id on the command line is in this task."""
        return any(f"{scope}/" in node_id for node_id in self._node_ids)

    def wants_task(self, scope: str, keywords: Iterable[str], *, numbered: bool) -> bool:
        """Whether `-k` and node ids could select any item of a task."""
        if self._node_ids and scope.isascii() and not self.names_item_of(scope):
            return False
        start = f"{self._function}[{scope}/".lower()
        words = [start, *(word.lower() for word in (*self._words, *keywords))]

        def matches(term: str, _: bool) -> bool | None:
            term = term.lower()
            if any(term in word for word in words):
                return True
            if any(term in mark for mark in self._possible_marks):
                return None
            if numbered and (parts := _ROW.fullmatch(term)):
                return None if parts["row"] and start.endswith(parts["before"]) else False
            return False if self._is_name(term) else None

        return _could_hold(self._keyword, matches)

    def _is_name(self, term: str) -> bool:
        whole = f"/{term.strip('/')}/"
        return not term.isdecimal() and any(whole in f"/{name}/" for name in self._known)


def _path_of(argument: str, config: pytest.Config) -> Path:
    return (config.invocation_params.dir / argument.partition("::")[0]).resolve()


def _names_other_file(argument: str, definition: pytest.Item) -> bool:
    path = _path_of(argument, definition.config)
    return path.is_file() and path != definition.path.resolve()


def _compile(text: str) -> Expression | None:
    try:
        return Expression.compile(text) if text.strip() else None
    except Exception:  # pytest will report it; the type differs between its versions
        return None


class _Undecided(Exception):
    pass


def _could_hold(
    expression: Expression | None,
    matches: Callable[[str, bool], bool | None],
    assumed: dict[str, bool] | None = None,
) -> bool:
    """Whether the expression is true for some values of the terms that `matches` cannot decide."""
    guesses = assumed or {}
    if expression is None or len(guesses) > _MOST_UNKNOWNS:
        return True

    def matcher(name: str, /, **arguments: object) -> bool:
        term = f"{name}{arguments}"
        value = guesses.get(term, matches(name, bool(arguments)))
        if value is None:
            raise _Undecided(term)
        return value

    try:
        return expression.evaluate(matcher)
    except _Undecided as undecided:
        term = undecided.args[0]
    return any(_could_hold(expression, matches, guesses | {term: it}) for it in (True, False))
