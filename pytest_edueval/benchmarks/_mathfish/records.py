"""Checking the records of a user's file against a dataclass."""

from functools import cache
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from pytest_edueval.core.errors import DataError

T = TypeVar("T")
NUMBERS_AS_TEXT = ConfigDict(coerce_numbers_to_str=True)


def checked(kind: type[T], record: object, where: str) -> T:
    """The record as a `kind`, in which a null is the same as a missing key."""
    if isinstance(record, dict):
        record = {key: value for key, value in record.items() if value is not None}
    try:
        value: T = _adapter(kind).validate_python(record)  # type: ignore[arg-type]
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "missing":
            raise DataError(f'{where}: "{key}" is missing.') from None
        cause = problem["msg"].removeprefix("Value error, ")
        raise DataError(f'{where}: cannot read "{key or "the record"}". {cause}.') from None
    return value


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
