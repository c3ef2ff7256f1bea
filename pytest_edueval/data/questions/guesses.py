"""Guessing which columns hold the question and the answer, for a refusal to offer."""

import re
from collections.abc import Sequence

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
_ANSWER_WORDS = {
    "answer",
    "ans",
    "correct",
    "expected",
    "gold",
    "label",
    "solution",
    "target",
    "truth",
}
_MOST_QUESTIONS, _MOST_ANSWERS = 2, 4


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
    questions = _likely_questions(filled, any_will_do) if "question" in roles else []
    if "answer" not in roles:
        return [source.mapping(question=column) for column in questions[:_MOST_QUESTIONS]]
    if "question" not in roles:
        answers = _likely_answers(filled, any_will_do)
        return [source.mapping(answer=column) for column in answers[:_MOST_ANSWERS]]
    guesses = []
    for question in questions[:_MOST_QUESTIONS]:
        position = [each.column for each in filled].index(question)
        answers = _likely_answers([*filled[position + 1 :], *filled[:position]], any_will_do)
        guesses += [source.mapping(question=question, answer=a) for a in answers[:_MOST_ANSWERS]]
    return guesses


def _likely_questions(profiles: Sequence[Profile], any_will_do: bool) -> list[Column]:
    def rank(each: Profile) -> tuple[bool, bool, bool, float]:
        asks = all(str(cell).rstrip().endswith(("?", "？")) for cell in each.filled)
        return asks, not each.is_commentary, bool(each.name_words & _QUESTION_WORDS), each.words

    usable = (each for each in profiles if any_will_do or each.words >= 3)
    return [each.column for each in sorted(usable, key=rank, reverse=True)]


def _likely_answers(profiles: Sequence[Profile], any_will_do: bool) -> list[Column]:
    """Those with a telling name, and then the others in the order given, without ids."""
    named = [each for each in profiles if each.name_words & _ANSWER_WORDS]
    others = [each for each in profiles if each not in named and "id" not in each.name_words]
    return [each.column for each in (named + others if any_will_do else named)]


def _is_data(name: str) -> bool:
    """A sentence or a number is a cell of the first row, and not a column's name."""
    return (
        count_words(name) > 4 or name.endswith(("?", "？")) or bool(re.fullmatch(r"[\d.,]+", name))
    )
