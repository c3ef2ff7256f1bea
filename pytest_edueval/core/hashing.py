"""Hashes that are the same in every process and on every machine."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path, PurePath
from typing import Any

from pytest_edueval.core.errors import DataError


def plain(value: Any) -> Any:
    """`value` as JSON's types. What JSON has no type for becomes text."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=repr)
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, PurePath | str):
        return str(value)
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    # A default repr holds a memory address, which would differ from run to run.
    text = repr(value)
    return getattr(value, "__qualname__", type(value).__name__) if " at 0x" in text else text


def fingerprint(*parts: Any) -> str:
    text = json.dumps(plain(parts), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def fingerprint_file(path: Path) -> str:
    """For a small file that a setting names."""
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()[:32]
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None


def draw(*parts: str | int) -> int:
    """A uniform 63-bit number that depends on `parts` alone."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8], "big") >> 1
