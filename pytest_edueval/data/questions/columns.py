"""Finding a column by its name, however that was typed, or by its number."""

import re
from collections.abc import Sequence
from functools import lru_cache
from unicodedata import normalize

Column = str | int
"""A column's name or, if it has none of its own, its number from 1."""

_REMARK = re.compile(r"(?<=\w) ?\([^()]{2,}\)\W*$")


def position_of(columns: Sequence[object], wanted: Column) -> int | None:
    """Where the column is that has this number, this very name, or this name loosely."""
    if isinstance(wanted, int):
        return wanted - 1 if 1 <= wanted <= len(columns) else None
    if wanted in columns:
        return columns.index(wanted)
    keys, key = [name_key(column) for column in columns], name_key(wanted)
    return keys.index(key) if key and key in keys else None


def name_key(name: object) -> str:
    """`Correct Answer*`, `correct_answer` and `correctAnswer (required)` are one name."""
    return _key(name[:200]) if isinstance(name, str) else ""


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    plain = re.sub(r"(?<=\w) ?#", "number", normalize("NFKC", name))
    return re.sub(r"[\W_]", "", _REMARK.sub("", plain).casefold())
