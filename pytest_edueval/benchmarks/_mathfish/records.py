"""Checking the records of a user's file against a dataclass."""

from functools import cache
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from pytest_edueval.core.errors import DataError
from pytest_edueval.core.validation import first_problem

T = TypeVar("T")
NUMBERS_AS_TEXT = ConfigDict(coerce_numbers_to_str=True)


def checked(kind: type[T], record: object, where: str) -> T:
    """The record as a `kind`, in which a null is the same as a missing key."""
    if isinstance(record, dict):
        record = {key: value for key, value in record.items() if value is not None}
    try:
        value: T = _adapter(kind).validate_python(record)  # type: ignore[arg-type]
    except ValidationError as error:
        raise DataError(f"{where}: {first_problem(error).rstrip('.')}.") from None
    return value


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
