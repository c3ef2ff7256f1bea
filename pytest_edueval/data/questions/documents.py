"""JSON and JSON Lines. Either is a series of values, whatever the file is called."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pytest_edueval.data.questions.headers import (
    Header,
    find_table,
    likeliest_header,
    no_header,
    read_header,
)
from pytest_edueval.data.questions.rows import Broken, Row
from pytest_edueval.data.questions.source import MOST_COLUMNS, MOST_NESTING, MOST_ROWS, Source

_BETWEEN = re.compile(r"(?:[\s,\ufeff]|(?://|#)[^\n]*)*")
_TWICE = Broken("is given twice in one object. Remove one.")


def read_documents(source: Source) -> list[Row]:
    records = list(_values(source, source.read_text()))
    if len(records) == 1:
        records = _unwrapped(source, *records[0])
    if len(records) > MOST_ROWS:
        raise source.too_big("", MOST_ROWS, "rows")
    if records and all(isinstance(record, list) for _, record in records):
        if table := find_table(source, records):
            return list(table.rows())
        raise no_header(source, *likeliest_header(records))
    headers: dict[tuple[str, ...], Header | None] = {}
    rows = []
    for place, record in records:
        if not isinstance(record, dict):
            raise source.error(place, 'expected an object, as in {"question": ..., "answer": ...}.')
        if isinstance(inner := record.get("question"), dict) and "stem" in inner:  # as in ARC
            record = {**inner, **record, "question": inner["stem"]}
        if len(keys := tuple(record)) > MOST_COLUMNS:
            raise source.too_big(place, MOST_COLUMNS, "columns")
        if keys not in headers:
            headers[keys] = read_header(source, place, keys)
        if header := headers[keys]:
            rows.append(header.row(place, list(record.values())))
        elif record:
            raise no_header(source, place, keys)
    return rows


def _values(source: Source, text: str) -> Iterator[tuple[str, Any]]:
    # Numbers stay as they were written: the id 1.10 is not 1.1. pandas writes NaN for a blank.
    decoder = json.JSONDecoder(
        parse_float=str,
        parse_int=str,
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


def _unwrapped(source: Source, place: str, value: Any) -> list[tuple[str, Any]]:
    """The records of a file that is one value: a list, or an object around one."""
    if isinstance(value, dict) and read_header(source, place, tuple(value)):
        value = _from_columns(value) or value
    elif isinstance(value, dict):
        lists = [key for key, each in value.items() if each and _holds_objects(each)]
        if len(lists) > 1 and source.layout.sheet not in lists:
            raise source.error(
                "",
                f"it has several lists: {', '.join(lists)}. "
                f"Name one with {source.setting('sheet=NAME')}",
            )
        if lists:
            value = value[lists[0] if len(lists) == 1 else source.layout.sheet]
        elif value and _holds_objects([*value.values()]):
            return [(f"record {key}", {"id": key, **record}) for key, record in value.items()]
    if not isinstance(value, list):
        return [(place, value)]
    return [(f"record {number}", record) for number, record in enumerate(value, 1)]


def _from_columns(table: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of an object that holds a column under each name, as pandas writes by default."""
    columns = [dict(enumerate(c)) if isinstance(c, list) else c for c in table.values()]
    if not all(isinstance(c, dict) and c.keys() == columns[0].keys() for c in columns):
        return []
    return [dict(zip(table, (c[row] for c in columns), strict=True)) for row in columns[0]]


def _holds_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)
