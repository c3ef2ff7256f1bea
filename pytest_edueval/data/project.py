"""Finding and reading a project's `[tool.edueval]` table. Every pytest run does, so it is light."""

import sys
from pathlib import Path
from typing import Any

from pytest_edueval.core.errors import UsageError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def find_project(start: Path) -> tuple[Path, dict[str, Any]] | None:
    """The nearest `pyproject.toml` with the table, from `start` upward, and that table."""
    for folder in (start, *start.parents):
        path = folder / "pyproject.toml"
        try:
            mentioned = b"edueval" in path.read_bytes()
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        if mentioned and (table := _table(path, _parse(path))) is not None:
            return path, table
    return None


def read_config(path: Path) -> dict[str, Any]:
    """A file that was named outright. Unless it is a `pyproject.toml`, it may be all table."""
    document = _parse(path)
    if (table := _table(path, document)) is not None:
        return table
    if path.name == "pyproject.toml" or "tool" in document:
        raise UsageError(f"{path} has no [tool.edueval] table.")
    return document


def _parse(path: Path) -> dict[str, Any]:
    try:
        return dict(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None


def _table(path: Path, document: dict[str, Any]) -> dict[str, Any] | None:
    tools = document.get("tool", {})
    # Under one of these names, gates would be dropped without a word.
    for slip in ("pytest-edueval", "pytest_edueval"):
        if slip in tools:
            raise UsageError(f"{path}: the table is called [tool.edueval], not [tool.{slip}].")
    table = tools.get("edueval")
    if table is not None and not isinstance(table, dict):
        raise UsageError(f"{path}: tool.edueval must be a table.")
    return table
