"""The names of the installed lm-eval's tasks, groups and tags.

lm-eval takes seconds to index its files, so the index is kept, and is then read without it.
"""

import fnmatch
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from logging import ERROR, getLogger
from pathlib import Path
from typing import Literal

from pytest_edueval.benchmarks._harness.names import scope_name
from pytest_edueval.core.errors import require_extra
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.data.downloads import fetch_once
from pytest_edueval.data.text import read_utf8


@dataclass(frozen=True, slots=True)
class Listing:
    """What a name stands for."""

    kind: Literal["task", "py_task", "group", "tag"]
    file: str | None
    """Its YAML file, within lm-eval's folder of tasks. A tag has none."""
    tags: list[str]
    """Its tags, or a tag's tasks."""


def is_installed() -> bool:
    """Whether lm-eval can be imported."""
    return find_spec("lm_eval") is not None


def matching_names(pattern: str) -> list[str]:
    """The tasks, groups and tags that a name or a glob means."""
    return sorted(fnmatch.filter(installed_index(), pattern))


def original_name(name: str) -> str | None:
    """lm-eval's own spelling of a name, which may have signs that ours cannot."""
    index = installed_index()
    if name in index:
        return name
    return next((each for each in index if scope_name(each) == name), None)


def tasks_folder() -> Path:
    """Where lm-eval keeps its task files. Raises `UsageError` if it is not installed."""
    require_extra("lm-eval", "lm_eval")
    spec = find_spec("lm_eval")
    assert spec
    return Path(str(spec.origin)).parent.resolve() / "tasks"


@cache
def installed_index() -> Mapping[str, Listing]:
    """Every name that lm-eval knows."""
    root = tasks_folder()
    files = sorted(
        f"{folder}/{name}"
        for folder, _, names in os.walk(root)
        for name in names
        if name.endswith(".yaml")
    )
    name = f"lm-eval-index-{metadata.version('lm_eval')}-{fingerprint(chr(0).join(files))[:12]}"
    rows = json.loads(read_utf8(fetch_once(name, _write_index) / "index.json"))
    return {name: Listing(*row) for name, row in rows.items()}


@contextmanager
def quietly() -> Iterator[None]:
    """Silence lm-eval's advice on its own task files, and on options that we do not have."""
    logger = getLogger("lm_eval")
    level = logger.level
    logger.setLevel(ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _write_index(folder: Path) -> None:
    from lm_eval.tasks import TaskManager

    root = tasks_folder()
    with quietly():
        entries = TaskManager().task_index
    rows = {
        name: (
            entry.kind.name.lower(),
            entry.yaml_path and str(entry.yaml_path.resolve().relative_to(root)),
            sorted(entry.tags),
        )
        for name, entry in entries.items()
        if isinstance(name, str)  # a template may say `task: null`
    }
    (folder / "index.json").write_text(json.dumps(rows), encoding="utf-8")
