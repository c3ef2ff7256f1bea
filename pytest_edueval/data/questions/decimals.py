"""Numeric answers as spreadsheets write them: with decimal commas, or as accountants do."""

import re
from collections.abc import Sequence

from pytest_edueval.data.questions.source import Source

_WITH_COMMA = re.compile(r"[-−]?(?:\d+|[1-9]\d{0,2}(?:[. \u202f\u2009]\d{3})+)(?:,\d+)? ?[%€]?")
_THOUSANDS = re.compile(r"[-−]?[1-9]\d{0,2},\d{3} ?[%€]?")
_PLAIN = re.compile(r"[-−]?[\d.,]+")
_LEDGER = re.compile(r"\([\d.,]+\)|[\d.,]+-")


def refuse_ledger_signs(source: Source, answers: Sequence[tuple[str, str]]) -> None:
    """Among numbers, `(12)` and `12-` are probably negative, and would be compared as text."""
    others = [(place, text) for place, text in answers if not _PLAIN.fullmatch(text)]
    for place, text in others:
        if _LEDGER.fullmatch(text) and 2 * len(others) <= len(answers):
            bare = text.strip("()-")
            raise source.error(place, f"the answer {text!r} is ambiguous. Write -{bare} or {bare}.")


def with_points(source: Source, answers: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Each of these answers, given with its place, that needs rewriting: `1.234,5` is `1234.5`."""
    commas = [(at, text) for at, text in answers if "," in text and _WITH_COMMA.fullmatch(text)]
    telling = [(at, text) for at, text in commas if not _THOUSANDS.fullmatch(text)]
    decimal, remedy = source.layout.decimal, source.setting("decimal=comma")
    if decimal is None and telling and not source.semicolons:
        place, text = telling[0]
        raise source.error(
            place,
            f"the answer {text!r} is ambiguous: it could be a number with a decimal comma, or a "
            f"list. Say which with {remedy} or decimal=point",
        )
    if decimal is None and commas and not telling and source.semicolons:
        source.note(f"the comma in {commas[0][1]} is read as marking thousands. If not: {remedy}")
    if decimal == "comma" or (decimal is None and telling):
        numbers = (text for _, text in answers if _WITH_COMMA.fullmatch(text))
        return {text: re.sub(r"[.\s]", "", text).replace(",", ".") for text in numbers}
    return {}
