"""JSON files of a known shape."""

from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from pytest_edueval.core.errors import DataError
from pytest_edueval.core.validation import first_problem
from pytest_edueval.data.text import read_text, read_utf8

T = TypeVar("T")


def read_document(path: Path, shape: type[T], what: str, *, ours: bool = False) -> T:
    """`what` completes "this file is not ...". `ours` says that the format is our own."""
    text = read_utf8(path) if ours else read_text(path)
    try:
        return TypeAdapter(shape).validate_json(text)
    except ValidationError as error:
        raise DataError(f"{path} is not {what} ({first_problem(error)}).") from None
