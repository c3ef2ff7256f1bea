"""Reading rows from text files, with errors that name the file and the line."""

import csv
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_edueval.core.errors import DataError


def read_text(path: Path) -> str:
    """A file's text, line ends untouched. It may be gzipped; a byte order mark is honoured."""
    try:
        raw = path.read_bytes()
        if raw.startswith(b"\x1f\x8b"):
            raw = gzip.decompress(raw)
        return raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise DataError(f"{path}, line {line}: this is not UTF-8. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{path} cannot be read: {error}") from None


def read_csv(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, as text, each with the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))  # a cell may hold a long reply
    reader = csv.reader(io.StringIO(read_text(path), newline=""), strict=True)
    line = 1
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{path}, line {line}: this is not CSV ({error}).") from None


def read_json_lines(path: Path, *, torn_end: bool = False) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's object, with its number. `torn_end` forgives a last line left half written."""
    lines = read_text(path).split("\n")
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            if torn_end and number == len(lines):
                return
            problem = getattr(error, "msg", error)
            raise DataError(
                f"{path}, line {number}: this is not JSON ({problem}). Write one object a line."
            ) from None
        if not isinstance(value, dict):
            raise DataError(f"{path}, line {number}: expected one JSON object on the line.")
        yield number, value


def read_records(path: Path) -> list[tuple[str, dict[str, Any]]]:
    """The objects of a JSON array, or of JSON Lines, each with words for where it stands."""
    text = read_text(path)
    if not text.lstrip().startswith("["):
        return [(f"line {number}", record) for number, record in read_json_lines(path)]
    try:
        records = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path}: this is not JSON ({error}).") from None
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise DataError(f"{path}, record {number}: expected a JSON object.")
    return [(f"record {number}", record) for number, record in enumerate(records, 1)]
