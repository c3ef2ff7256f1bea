"""Numeric answers as spreadsheets write them: with decimal commas, or as accountants do."""

import re
from collections.abc import Sequence

from pytest_edueval.data.questions.source import Source

_WITH_COMMA = re.compile(r"[-−]?(?:\d+|[1-9]\d{0,2}(?:[. \u202f\u2009]\d{3})+)(?:,\d+)? ?[%€]?")
_COMMA_THOUSANDS = re.compile(r"[-−]?[1-9]\d{0,2},\d{3} ?[%€]?")
_POINT_THOUSANDS = re.compile(r"[-−]?[1-9]\d{0,2}(?:\.\d{3})+ ?[%€]?")
_SPACED_THOUSANDS = re.compile(r"[-−]?[1-9]\d{0,2}(?: \d{3})+(?:\.\d+)? ?[%€]?")
_NO_BREAK_SPACE = re.compile(r"[\u00a0\u202f\u2009]")
_WITH_POINT = re.compile(r"[-−]?\d*\.\d+ ?[%€]?")
_PLAIN = re.compile(r"[-−]?[\d.,]+")
_LEDGER = re.compile(r"\([\d.,]+\)|[\d.,]+-")
_PAIR = re.compile(r"\([\d.]+,(?:\d{1,2}|\d{4,})(?:\.\d+)?(?:,[\d.]+)*\)")


def refuse_ledger_signs(source: Source, answers: Sequence[tuple[str, str]]) -> None:
    """Among numbers, `(12)` and `12-` are probably negative, and would be compared as text."""
    others = [(place, text) for place, text in answers if not _PLAIN.fullmatch(text)]
    if source.layout.answer_as == "text" or 2 * len(others) > len(answers):
        return
    has_decimal_commas = source.semicolons or source.layout.decimal == "comma"
    for place, text in others:
        if _LEDGER.fullmatch(text) and (has_decimal_commas or not _PAIR.fullmatch(text)):
            bare = text.strip("()-")
            raise source.refusal(
                place,
                f"the answer {text!r} is ambiguous. Write -{bare} or {bare}, if it is a number.",
                {"answer_as": "text"},
            )


def without_no_break_spaces(cell: str) -> str:
    """A no-break space between thousands is a number's format, and never makes a list."""
    spaced = _NO_BREAK_SPACE.sub(" ", cell.strip())
    is_number = spaced != cell.strip() and _SPACED_THOUSANDS.fullmatch(spaced)
    return spaced.replace(" ", "") if is_number else cell


def decimal_mark(source: Source, answers: Sequence[tuple[str, str]]) -> str:
    """The decimal mark of these answers, each given with its place: "." or ","."""
    if source.layout.decimal:
        return "," if source.layout.decimal == "comma" else "."
    choices = {"decimal": "comma"}, {"decimal": "point"}
    commas = [(at, text) for at, text in answers if "," in text and _WITH_COMMA.fullmatch(text)]
    telling = [(at, text) for at, text in commas if not _COMMA_THOUSANDS.fullmatch(text)]
    if telling and not source.semicolons:
        place, text = telling[0]
        raise source.refusal(
            place,
            f"the answer {text!r} is ambiguous: it could be a number with a decimal comma, or a "
            "list. Write a point, or a space after the comma.",
            *choices,
        )
    if telling or not source.semicolons:
        return "," if telling else "."
    grouped = [(at, text) for at, text in answers if _POINT_THOUSANDS.fullmatch(text)]
    has_decimal_points = any(
        _WITH_POINT.fullmatch(text) and not _POINT_THOUSANDS.fullmatch(text) for _, text in answers
    )
    if grouped and not has_decimal_points:
        place, text = grouped[0]
        raise source.refusal(
            place,
            f"the answer {text!r} is ambiguous: in a file with semicolons, its point could mark "
            "thousands or decimals. Write thousands without a mark.",
            *choices,
        )
    if commas:
        remedy = source.option({"decimal": "comma"})
        source.note(f"the comma in {commas[0][1]} is read as marking thousands. If not: {remedy}")
    return "."


def with_point(source: Source, answer: str, mark: str) -> str:
    """A number in the plain form, such as `1234.5` for `1.234,5`. Any other answer is as it was."""
    if mark == "," and _WITH_COMMA.fullmatch(answer):
        return re.sub(r"[.\s]", "", answer).replace(",", ".")
    if source.semicolons and _SPACED_THOUSANDS.fullmatch(answer):
        return answer.replace(" ", "")
    return answer
