"""JSON and JSON Lines. Either is a series of values, whatever the file is called."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_edueval.data.questions.headers import find_table, no_table
from pytest_edueval.data.questions.profiles import count_words
from pytest_edueval.data.questions.records import Record, record_rows
from pytest_edueval.data.questions.roles import read_header
from pytest_edueval.data.questions.rows import Broken, Cell, Number, Row, as_value
from pytest_edueval.data.questions.source import MOST_NESTING, MOST_ROWS, Source

_Values = Sequence[tuple[str, Any]]
_BETWEEN = re.compile(r"(?:[\s,\ufeff]|(?://|#)[^\n]*)*")
_TWICE = Broken("is given twice in one object. Remove one.")


def parse_documents(source: Source) -> _Values:
    """Each value at the top of the file, with its place."""
    return list(_values(source, source.read_text()))


def document_rows(source: Source, values: _Values) -> Iterator[Row]:
    """The rows of a series of records, or of one value that holds them."""
    shared: dict[str, Cell] = {}
    if len(values) == 1:
        values, shared = _unwrapped(source, *values[0])
    if len(values) > MOST_ROWS:
        raise source.too_big("", MOST_ROWS, "rows")
    if values and all(isinstance(value, list) for _, value in values):
        if table := find_table(source, values):
            return table.rows()
        raise no_table(source, values)
    for place, value in values:
        if not isinstance(value, dict):
            raise source.error(place, 'expected an object, as in {"question": ..., "answer": ...}.')
    records = [Record(place, value, as_value(value)) for place, value in values]
    return record_rows(source, records, shared)


def _values(source: Source, text: str) -> Iterator[tuple[str, Any]]:
    # pandas writes NaN for a blank.
    decoder = json.JSONDecoder(
        parse_float=Number,
        parse_int=Number,
        parse_constant=lambda name: None if name == "NaN" else name,
        object_pairs_hook=_object,
        strict=False,
    )
    line, start, end, count = 1, 0, 0, 0
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        place = f"line {line}"
        if (count := count + 1) > MOST_ROWS:
            raise source.too_big(place, MOST_ROWS, "rows")
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise _too_deep(source, place) from None
        except json.JSONDecodeError as error:
            # In JSON Lines, a line that breaks off is noticed only on the next.
            torn = error.colno == 1 and error.lineno == line + 1
            where = place if torn else f"line {error.lineno}, column {error.colno}"
            raise source.error(
                where,
                f"this is not JSON ({error.msg}). Look for a stray or missing comma, quote "
                "or bracket.",
            ) from None
        if _depth(value) > MOST_NESTING:
            raise _too_deep(source, place)
        yield place, value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in pairs:
        record[key] = value if record.get(key, value) == value else _TWICE
    return record


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, list | dict)]:
        depth += 1
        level = [v for each in level for v in (each.values() if isinstance(each, dict) else each)]
    return depth


def _too_deep(source: Source, place: str) -> Exception:
    return source.error(
        place, f"this is nested beyond the limit of {MOST_NESTING} levels. Flatten it."
    )


def _unwrapped(source: Source, place: str, value: Any) -> tuple[_Values, dict[str, Cell]]:
    """The records of a file that is one value; and any text that stands beside their list."""
    shared: dict[str, Cell] = {}
    if isinstance(value, dict) and (read_header(source, place, tuple(value)) or _is_frame(value)):
        value = _from_columns(value) or value
    elif isinstance(value, dict):
        lists = [key for key, each in value.items() if each and _holds_objects(each)]
        if len(lists) > 1 and source.layout.sheet not in lists:
            raise source.refusal(
                "",
                f"it has several lists: {', '.join(lists)}. Name one in the setting sheet=NAME.",
                *({"sheet": key} for key in lists),
            )
        if lists and not _is_chat(value[lists[0]]):
            texts = {key: each for key, each in value.items() if isinstance(each, str)}
            shared = {key: text for key, text in texts.items() if count_words(text) > 3}
            value = value[lists[0] if len(lists) == 1 else source.layout.sheet]
        elif value and _holds_objects([*value.values()]):
            return [(f"record {key}", {"id": key, **each}) for key, each in value.items()], {}
    if not isinstance(value, list):
        return [(place, value)], {}
    return [(f"record {number}", each) for number, each in enumerate(value, 1)], shared


def _is_frame(value: dict[str, Any]) -> bool:
    """Whether each of its values is a column: a list of texts, or an object with numbered rows."""
    return bool(value) and all(
        all(map(str.isdecimal, each))
        if isinstance(each, dict)
        else isinstance(each, list) and not _holds_objects(each)
        for each in value.values()
    )


def _from_columns(table: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of an object that holds a column under each name, as pandas writes by default."""
    if any(each and _holds_objects(each) and _is_chat(each) for each in table.values()):
        return []
    columns = [dict(enumerate(c)) if isinstance(c, list) else c for c in table.values()]
    if not all(isinstance(c, dict) and c.keys() == columns[0].keys() for c in columns):
        return []
    return [dict(zip(table, (c[row] for c in columns), strict=True)) for row in columns[0]]


def _is_chat(objects: list[dict[str, Any]]) -> bool:
    return all(each.keys() >= {"role", "content"} for each in objects)


def _holds_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)
