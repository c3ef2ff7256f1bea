"""JSON files of a known shape."""

from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from pytest_edueval.core.errors import DataError
from pytest_edueval.data.tables import read_text

T = TypeVar("T")


def read_document(path: Path, shape: type[T], what: str) -> T:
    """`what` completes "this file is not ..."."""
    try:
        return TypeAdapter(shape).validate_json(read_text(path))
    except ValidationError as error:
        problem = error.errors()[0]
        where = f"at {'.'.join(map(str, problem['loc']))}: " if problem["loc"] else ""
        raise DataError(f"{path} is not {what} ({where}{problem['msg']}).") from None
