"""Guessing which columns hold the question and the answer, for a refusal to offer."""

import re
from collections.abc import Sequence
from itertools import product

from pytest_edueval.core.errors import DataError
from pytest_edueval.data.questions.columns import Column, position_of
from pytest_edueval.data.questions.profiles import (
    SAMPLE_ROWS,
    Profile,
    count_words,
    numbered_series,
    profiles_of,
)
from pytest_edueval.data.questions.remedies import Remedy
from pytest_edueval.data.questions.roles import missing_roles, partial_header
from pytest_edueval.data.questions.rows import Cell, shown
from pytest_edueval.data.questions.source import Source

_QUESTION_WORDS = {"question", "query", "prompt", "problem", "stem", "input"}
_ANSWER_WORDS = {"answer", "ans", "correct", "expected", "gold", "key", "label", "target", "truth"}
_MOST_GUESSES = {"question": 2, "answer": 4}


def missing_column(
    source: Source, place: str, names: Sequence[Cell], body: Sequence[Sequence[Cell]]
) -> DataError:
    """The error for names that make no header. `body` has the rows below them."""
    texts = [name.strip() for name in names[:12] if isinstance(name, str) and name.strip()]
    seen = ", ".join(map(shown, texts)) or "its columns"
    for column in source.layout.mapped():
        if position_of(names, column) is None:
            return source.error(place, f"there is no column {column!r}, only {seen}.")
    header = partial_header(source, names)
    if not header.places and any(map(_is_data, texts)):
        header, body = partial_header(source, [""] * len(names)), [names, *body]
    missing = missing_roles(source, header) or ["question"]
    rows = [dict(zip(header.columns, cells, strict=False)) for cells in body[:SAMPLE_ROWS]]
    free = profiles_of((each for each in header.columns if each not in header.roles), rows)
    guesses = guess_columns(source, missing, free, has_options="options" in header.places)
    if missing == ["answer"] and "rubric" in header.places:
        guesses.insert(0, {"scorer": "judge"})
    return source.refusal(
        place,
        f"found no {missing[0]} among {seen}. Call them question and answer.",
        guesses=guesses,
    )


def guess_columns(
    source: Source, roles: Sequence[str], free: Sequence[Profile], *, has_options: bool
) -> list[Remedy]:
    """Ways to give `roles` a column each from among `free`, likeliest first."""
    in_series = {each for series in numbered_series(p.column for p in free) for each in series}
    filled = [each for each in free if each.filled and each.column not in in_series]
    # Beside a nested column, a stray text or number is unlikely to be what the file is about.
    any_will_do = has_options or all(each.is_flat for each in filled)
    ranked = {
        "question": _likely_questions(filled, any_will_do),
        "answer": _likely_answers(filled, any_will_do),
    }
    return [
        source.mapping(**dict(zip(roles, columns, strict=True)))
        for columns in product(*(ranked[role][: _MOST_GUESSES[role]] for role in roles))
        if len(set(columns)) == len(columns)
    ]


def _likely_questions(profiles: Sequence[Profile], any_will_do: bool) -> list[Column]:
    def rank(each: Profile) -> tuple[bool, bool, bool, float]:
        asks = all(str(cell).rstrip().endswith(("?", "？")) for cell in each.filled)
        return asks, not each.is_commentary, bool(each.name_words & _QUESTION_WORDS), each.words

    usable = (each for each in profiles if any_will_do or each.words >= 3)
    return [each.column for each in sorted(usable, key=rank, reverse=True)]


def _likely_answers(profiles: Sequence[Profile], any_will_do: bool) -> list[Column]:
    def is_named(each: Profile) -> bool:
        return bool(each.name_words & _ANSWER_WORDS)

    usable = (
        each for each in profiles if is_named(each) or (any_will_do and not each.is_commentary)
    )
    # Among equals the last column comes first, since that is where answers usually stand.
    ranked = sorted(usable, key=lambda each: (is_named(each), -each.words // 3))
    return [each.column for each in reversed(ranked)]


def _is_data(name: str) -> bool:
    """A sentence or a number is a cell of the first row, and not a column's name."""
    return (
        count_words(name) > 4 or name.endswith(("?", "？")) or bool(re.fullmatch(r"[\d.,]+", name))
    )
