"""Where each model's answers lie, and clearing them away."""

import re
import shutil
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.data.downloads import home
from pytest_edueval.engines.cache.store import summarise

_RESUME = "resume-"
_OURS = re.compile(rf"({_RESUME})?[0-9a-f]{{32}}")
# The longer a run lies unfinished, the likelier that its server now holds other weights.
_RESUME_SECONDS = 24 * 3600


@dataclass(frozen=True)
class CachedModel:
    """What the cache holds of one model."""

    folder: Path
    models: tuple[str, ...]
    answers: int
    size: int
    used: float


def default_root() -> Path:
    return home() / "answers"


def folder_for(engine: Engine, root: Path, run: Callable[[], str]) -> Path | None:
    """None if nothing says which model this is. `run` is the same when a command is repeated."""
    if weights := engine.fingerprint():
        return root / fingerprint(weights)
    if not (service := engine.service()):
        return None
    folder = root / f"{_RESUME}{fingerprint(service, run())}"
    with suppress(OSError, ValueError):
        last_answer = max(path.stat().st_mtime for path in folder.glob("*.sqlite"))
        if time.time() - last_answer > _RESUME_SECONDS:
            remove(folder)
    return folder


def only_resumes(folder: Path) -> bool:
    return folder.name.startswith(_RESUME)


def remove(folder: Path) -> None:
    if _OURS.fullmatch(folder.name):
        shutil.rmtree(folder, ignore_errors=True)


def cached_models(root: Path) -> list[CachedModel]:
    """The most recently used first."""
    folders = [path for path in root.glob("*") if _OURS.fullmatch(path.name) and path.is_dir()]
    return sorted(map(_cached_model, folders), key=lambda entry: -entry.used)


def _cached_model(folder: Path) -> CachedModel:
    models, answers = set(), 0
    for path in folder.glob("*.sqlite"):
        with suppress(sqlite3.Error):
            names, count = summarise(path)
            models.update(names)
            answers += count
    size = sum(path.stat().st_size for path in folder.iterdir())
    return CachedModel(folder, tuple(sorted(models)), answers, size, folder.stat().st_mtime)
