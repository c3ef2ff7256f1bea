"""Noticing what a spreadsheet or a JSON writer has made of an answer or an option."""

import re
from collections.abc import Sequence

from pytest_edueval.data.questions.rows import shown
from pytest_edueval.data.questions.source import Source

SHEET_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:REF|VALUE|DIV/0|NUM|NULL|SPILL)!)")
_MONTH = "(?:Jan|Feb|Mar|Mrz|Apr|Ma[yi]|Jun|Jul|Aug|Sep|O[ck]t|Nov|De[cz])"
_SHORT_DATE = re.compile(rf"(?i)\d\d?(?:-|\. ){_MONTH}|{_MONTH}-\d\d|\d\d?月\d\d?日")
_LOCAL_DATE = re.compile(r"\d\d?([/.])\d\d?\1\d{4}|\d{4}/\d\d?/\d\d?")
# JSON reads the start of \frac as a form feed, and that of \beta as a backspace.
_LOST_BACKSLASH = re.compile(r"[\f\b][a-z]{2}")


def note_damage(source: Source, rows: Sequence[tuple[str, str, Sequence[str]]]) -> None:
    """Name the cells that look damaged. Each row is a place, a question, and options or answers.

    These are notes, since a quiz on spreadsheets or on dates may mean what it has.
    """
    texts = [(place, text) for place, _, cells in rows for text in cells]
    _note(
        source,
        [(place, text) for place, text in texts if SHEET_ERROR.fullmatch(text)],
        "is a spreadsheet's error",
    )
    _note(
        source,
        [(place, text) for place, text in texts if _SHORT_DATE.fullmatch(text)],
        "may be what a spreadsheet made of a fraction or a range",
    )
    _note(
        source,
        [(place, text) for place, text in texts if _LOCAL_DATE.fullmatch(text)],
        "is a date in a local form, which a spreadsheet may have given it",
    )
    _note(
        source,
        [(place, text) for place, text in texts if text in ("NaN", "nan", "n/a")],
        "may stand for an empty cell",
    )
    texts += [(place, question) for place, question, _ in rows]
    _note(
        source,
        [(place, text) for place, text in texts if _LOST_BACKSLASH.search(text)],
        "has LaTeX whose backslash was not written twice, as JSON needs",
    )


def _note(source: Source, cells: Sequence[tuple[str, str]], problem: str) -> None:
    if cells:
        place, text = cells[0]
        others = [f"{shown(text)} in {place}" for place, text in cells[1:4]]
        others += [f"{len(cells) - 4:,} more"] if len(cells) > 4 else []
        likewise = f" (likewise {', '.join(others)})" if others else ""
        source.note(f"{shown(text)} in {place} {problem}{likewise}")
