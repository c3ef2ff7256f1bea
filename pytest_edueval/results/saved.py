"""A run's folder: `results.json`, and `items.jsonl` written as items finish."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pytest_edueval.core.errors import DataError, SaveError, UsageError
from pytest_edueval.core.files import utf8, write_atomically
from pytest_edueval.data.text import read_utf8
from pytest_edueval.results.lines import Line

FORMAT = 1
RESULTS, ITEMS = "results.json", "items.jsonl"
SUPERSEDED = "superseded.txt"
_EARLIER = "earlier"


def read_results(folder: Path) -> dict[str, Any]:
    """The content of a run's `results.json`, checked."""
    path = folder / RESULTS
    try:
        results = json.loads(read_utf8(path))
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is damaged: {error}") from None
    return check_results(path, results)


def check_results(path: Path, results: Any) -> dict[str, Any]:
    """Raise `DataError` unless what was read from `path` has the shape of a run's results."""
    check_format(path, results, FORMAT)
    for key in ("scores", "benchmarks"):
        table = results.get(key, {})
        if not isinstance(table, dict) or not all(isinstance(v, dict) for v in table.values()):
            raise DataError(f"{path} is damaged at {key}: expected an object of objects.")
    for key in ("plan", "model", "identity"):
        if not isinstance(results.get(key) or {}, dict):
            raise DataError(f"{path} is damaged at {key}: expected an object.")
    return dict(results)


def check_format(path: Path, content: Any, newest: int) -> None:
    """Raise `DataError` unless it has a format that this version reads."""
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise DataError(f"{path} is not the record of a run.")
    if content["format"] > newest:
        raise DataError(
            f"{path} has format {content['format']}, and this version reads up to {newest}. "
            "Upgrade pytest-edueval."
        )


def new_run_folder(root: Path, name: str) -> Path:
    """Make a folder for a run under `.edueval/runs`, which git ignores."""
    runs = root / ".edueval" / "runs"
    slug = re.sub(r"[^\w.-]+", "-", name).strip("-.")[-60:]
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{slug}"
    with _saving(runs, UsageError):
        runs.mkdir(parents=True, exist_ok=True)
        if not (ignore := runs.parent / ".gitignore").exists():
            ignore.write_text("*\n")
        for number in count(1):
            folder = runs / (stem if number == 1 else f"{stem}-{number}")
            with suppress(FileExistsError):
                folder.mkdir()
                break
    return folder


def mark_superseded(folder: Path, reason: str) -> None:
    """Note in a saved run that a later run was meant to take its place, and was refused."""
    if (folder / RESULTS).is_file():
        with _saving(folder, SaveError):
            write_atomically(folder / SUPERSEDED, f"{reason}\n")


class RunWriter:
    """Writes one run: `add` for each item, then `finish`. It locks the folder until then.

    Only a repeat of the same run may use a folder again.
    """

    def __init__(self, folder: Path, first: dict[str, Any]) -> None:
        self.folder = folder
        self._lock = FileLock(folder / ".lock", timeout=0)
        with _saving(folder, UsageError):
            folder.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except Timeout:
                raise UsageError(f"another run is being saved in {folder}.") from None
            try:
                self._make_way(first)
                self._write_results(first)
                (folder / SUPERSEDED).unlink(missing_ok=True)
                self._items = (folder / ITEMS).open("wb", buffering=0)
            except BaseException:
                self._lock.release()
                raise

    def add(self, line: Line) -> None:
        """Append an item, so that a kill loses none that had finished."""
        data = _encode(line)
        with _saving(self.folder, SaveError):
            while data:
                data = data[self._items.write(data) :]

    def finish(self, results: dict[str, Any]) -> None:
        """Write the final `results.json`, and release the folder."""
        try:
            with _saving(self.folder, SaveError):
                os.fsync(self._items.fileno())
                self._write_results(results)
                if results["status"] == "finished":
                    for name in (RESULTS, ITEMS):
                        (self.folder / f"{_EARLIER}.{name}").unlink(missing_ok=True)
        finally:
            self._items.close()
            self._lock.release()

    def _make_way(self, new: dict[str, Any]) -> None:
        remedy = "Choose another --edueval-out, or delete that folder."
        if not (self.folder / RESULTS).exists():
            if (self.folder / ITEMS).exists():
                raise UsageError(f"{self.folder} already has an {ITEMS}. {remedy}")
            return
        old = read_results(self.folder)
        if difference := _difference(old, new):
            raise UsageError(f"{self.folder} holds a different run: {difference}. {remedy}")
        if old.get("status") == "finished":
            # It stays until the repeat has finished too.
            for name in (ITEMS, RESULTS):
                with suppress(FileNotFoundError):
                    (self.folder / name).replace(self.folder / f"{_EARLIER}.{name}")

    def _write_results(self, results: dict[str, Any]) -> None:
        write_atomically(self.folder / RESULTS, _encode(results, indent=1))


def _difference(old: dict[str, Any], new: dict[str, Any]) -> str | None:
    was, now = old.get("identity", {}), new["identity"]
    if changed := [key for key in now if was.get(key) != now[key]]:
        return f"it differs in {' and '.join(changed)}"
    # A run with errors is resumed by the same command, as one that was stopped is.
    erred = any(scores.get("errors") for scores in old.get("scores", {}).values())
    if new["model"]["fingerprint"] is None and old.get("status") == "finished" and not erred:
        return "without a `revision`, there is no telling whether the model is the same"
    return None


def _encode(value: Any, indent: int | None = None) -> bytes:
    return utf8(json.dumps(value, ensure_ascii=False, indent=indent) + "\n")


@contextmanager
def _saving(folder: Path, failure: type[Exception]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise failure(f"cannot save the run in {folder}: {error.strerror or error}.") from error
