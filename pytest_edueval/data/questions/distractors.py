"""Options made of a right answer and columns of wrong ones."""

import re
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase as LETTERS

from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.data.questions.columns import name_key
from pytest_edueval.data.questions.lists import (
    DOUBTFUL,
    find_list_separator,
    parse_list,
    split_list,
)
from pytest_edueval.data.questions.rows import Cell, Row, is_empty, shown, text_of
from pytest_edueval.data.questions.source import Source

_ABOUT_THE_OTHERS = re.compile(
    r"(?i)(?:all|none|both|neither|either|any)(?: \w+){0,2}? (?:above|these|preceding|foregoing)"
    r"(?: \w+){0,3}[.]?|(?:以上|上述).{0,10}"
)
_BY_LETTERS = re.compile(
    r"(?:(?i:both|either|neither) )?(?:[A-E], )*[A-E],? (?:and|n?or|&) [A-E]\.?"
)


def with_distractors(source: Source, rows: Sequence[Row]) -> list[Row]:
    """The rows, of which each that has wrong answers now has options and a letter."""
    wrong = [_listed(source, row) for row in rows]
    separator = _separator(source, rows, wrong)
    if separator:
        wrong = [[part for text in each for part in split_list(text, separator)] for each in wrong]
    return [_with_options(source, row, each) for row, each in zip(rows, wrong, strict=True)]


def _listed(source: Source, row: Row) -> list[str]:
    cells = row.fields.get("distractors")
    entries: list[Cell] = []
    for cell in cells if isinstance(cells, list) else ():
        parsed = parse_list(cell) if isinstance(cell, str) and _is_plural(row) else cell
        entries += parsed if isinstance(parsed, list) else [cell]
    return list(filter(None, (text_of(source, row.place, "wrong answer", e) for e in entries)))


def _is_plural(row: Row) -> bool:
    columns = [column for column, role in row.roles.items() if role == "distractors"]
    return len(columns) == 1 and name_key(columns[0]).endswith("s")


def _separator(source: Source, rows: Sequence[Row], wrong: Sequence[Sequence[str]]) -> str:
    """What separates the wrong answers in a lone column of text, or "" if each cell is one."""
    if any(len(each) > 1 for each in wrong):
        return ""
    if source.layout.option_separator is not None:
        return source.layout.option_separator
    cells = [(row, each[0]) for row, each in zip(rows, wrong, strict=True) if each]
    if not cells:
        return ""
    row, text = cells[0]
    in_every_cell = find_list_separator(source, [(each.place, cell) for each, cell in cells])
    is_plural, is_clear = _is_plural(row), in_every_cell not in ("", *DOUBTFUL)
    if is_plural and is_clear:
        return in_every_cell
    seen = [(r, t, mark) for mark in ("\n", "|", ";", "；") for r, t in cells if mark in t]
    if is_plural and seen:
        row, text, mark = seen[0]
    elif is_clear or (is_plural and in_every_cell):
        mark = in_every_cell
    elif is_plural and all(", " in cell for _, cell in cells):
        mark = ","
    elif is_plural and all(" / " in cell for _, cell in cells):
        mark = " / "
    else:
        return ""
    column = next(column for column, role in row.roles.items() if role == "distractors")
    raise source.refusal(
        row.place,
        f"{shown(text)} in the column {shown(column)} could be one wrong answer or several. "
        "Give each a column.",
        {"option_separator": mark},
        {"option_separator": ""},
    )


def _with_options(source: Source, row: Row, wrong: Sequence[str]) -> Row:
    """The options are in a fixed order that tells nothing, but "all of the above" is last."""
    if not wrong or is_empty(row.fields.get("answer")):
        return row
    right = text_of(source, row.place, "answer", row.fields.get("answer"))
    question = row.fields.get("question")
    if isinstance(question, str):
        question = text_of(source, row.place, "question", question)
    options = sorted(
        {right, *filter(None, map(str.strip, wrong))},
        key=lambda text: (bool(_ABOUT_THE_OTHERS.fullmatch(text)), fingerprint(question, text)),
    )
    if lettered := next(filter(_BY_LETTERS.fullmatch, options), None):
        source.note(
            f"{shown(lettered)} in {row.place} may name other options, whose letters are shuffled. "
            "To keep their order, give each a column: A, B, C"
        )
    position = options.index(right)
    key = f"option {LETTERS[position : position + 1]}"
    return replace(row, fields={**row.fields, "options": options, "answer": key})
