"""Finding and reading a project's `[tool.edueval]` table. Every pytest run does, so it is light."""

import re
import sys
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pytest_edueval.core.errors import UsageError
from pytest_edueval.running.options import OPTIONS

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_MENTION = re.compile(rb"edu|gates", re.IGNORECASE)
_SECTION = re.compile(rb"(?im)^\[(?:tool[.:])?(?:pytest[-_.])?edueval\]")
# In these, a key that is named like this package is the package itself.
_PACKAGING_TABLES = {"project", "dependency-groups", "build-system"}


def find_project(start: Path) -> tuple[Path, dict[str, Any]] | None:
    """The nearest `pyproject.toml` with the table, from `start` upward, and that table."""
    for folder in (start, *start.parents):
        path = folder / "pyproject.toml"
        try:
            mentioned = _MENTION.search(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        table = _table(path, _parse(path)) if mentioned else None
        if table is not None:
            return path, table
    return None


def read_config(path: Path) -> dict[str, Any]:
    """A file that was named outright. Unless it is a `pyproject.toml`, it may be all table."""
    document = _parse(path)
    if path.name != "pyproject.toml" and "tool" not in document:
        return document
    table = _table(path, document)
    if table is None:
        raise UsageError(f"{path} has no [tool.edueval] table.")
    return table


def refuse_stray_table(pytest_file: Path | None, ours: Path | None) -> None:
    """Refuse our table in pytest's own configuration file, if that is not where we look."""
    if pytest_file is None or pytest_file.name == "pyproject.toml":
        return
    if ours and pytest_file.resolve() == ours.resolve():
        return
    if pytest_file.is_file() and _SECTION.search(pytest_file.read_bytes()):
        raise UsageError(f"{pytest_file}: [tool.edueval] is read from pyproject.toml. Move it.")


def _parse(path: Path) -> dict[str, Any]:
    try:
        return dict(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None


def _table(path: Path, document: dict[str, Any]) -> dict[str, Any] | None:
    for names, table in _tables(document, ()):
        # Under any other name, its gates would be dropped without a word.
        if names != ("tool", "edueval") and _is_meant_for_us(names, table):
            slip = ".".join(names)
            raise UsageError(f"{path}: the table is called [tool.edueval], not [{slip}].")
    ours = document.get("tool", {}).get("edueval")
    if ours is not None and not isinstance(ours, dict):
        raise UsageError(f"{path}: tool.edueval must be a table.")
    return ours


def _tables(
    parent: dict[str, Any], names: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    """The tables of the first two levels, and those within pytest's own."""
    for name, table in parent.items():
        if isinstance(table, dict) and name not in _PACKAGING_TABLES:
            yield (*names, name), table
            if not names or "pytest" in (*names, name):
                yield from _tables(table, (*names, name))


def _is_meant_for_us(names: tuple[str, ...], table: dict[str, Any]) -> bool:
    name = re.sub("[^a-z]|^tools?|pytest", "", names[-1].casefold())
    if name == "edueval" and names[:-1] in ((), ("tool",)):
        return True
    return bool(get_close_matches(name, ["edueval"], cutoff=0.8) and table.keys() & OPTIONS.keys())
