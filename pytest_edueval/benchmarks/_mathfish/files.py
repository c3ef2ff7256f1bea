"""Finding MathFish's files, in a local folder or by download, and reading each just once."""

import re
import shutil
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from pytest_edueval.benchmarks._data import downloaded, hub_commit, source_of
from pytest_edueval.benchmarks._mathfish.standards import Tree, read_tree
from pytest_edueval.core.errors import DataError, DataUnavailable
from pytest_edueval.data.downloads import hub_file
from pytest_edueval.data.paths import missing_path
from pytest_edueval.data.tables import read_json_lines

T = TypeVar("T")

_TREE = ("standards.jsonl", "domain_groups.json")
_ENDINGS = (".jsonl", ".json", ".jsonl.gz", ".json.gz")


def load_tree(data: Path | None) -> Tree:
    """The tree of standards. Without `data`, it is downloaded."""
    if data is None:
        folder = _download("achieve-the-core", "allenai/achieve-the-core", _TREE, _read_tree)
    else:
        folder = _local(data)
    paths = [folder / name for name in _TREE]
    if missing := [path for path in paths if not path.is_file()]:
        raise DataUnavailable(f"{missing[0]} is missing. Leave out --edueval-data to download it.")
    return read_once(_read_tree, paths)


def split_files(split: str, data: Path | None, revision: str | None) -> list[Path]:
    """`SPLIT.jsonl`. Failing that, a local folder's files that have the split in their name."""
    name = f"{split}.jsonl"
    if data is None:
        folder = _download(f"mathfish-{split}", "allenai/mathfish", [name], _read_lines, revision)
        return [folder / name]
    folder = _local(data)
    if (folder / name).is_file():
        return [folder / name]
    named = re.compile(rf"(?<![a-z]){split}(?![a-z])")
    files = (path for path in folder.glob("*") if path.name.endswith(_ENDINGS))
    if found := sorted(path for path in files if named.search(path.name)):
        return found
    raise DataUnavailable(f"{folder / name} is missing. Leave out --edueval-data to download it.")


def sources(split: str, revision: str | None, data: Path | None) -> str | None:
    """The repositories and commits that the problems and the standards were downloaded from."""
    problems = source_of(f"mathfish-{split}", revision, data)
    standards = source_of("achieve-the-core", None, data)
    return ", ".join(filter(None, (problems, standards))) or None


def read_once(read: Callable[..., T], paths: Sequence[Path], *arguments: object) -> T:
    """`read(paths, *arguments)`, which all tasks then share for as long as the files stand."""
    for path in paths:
        if not path.exists():
            raise DataError(missing_path(path))
    stats = [path.stat() for path in paths]
    version = tuple((s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats)
    content: T = _read(read, tuple(paths), arguments, version)  # type: ignore[assignment]
    return content


@lru_cache(maxsize=8)
def _read(
    read: Callable[..., object], paths: tuple[Path, ...], arguments: tuple[object, ...], _: object
) -> object:
    return read(paths, *arguments)


def _local(data: Path) -> Path:
    return data if (data / _TREE[0]).is_file() else data / "mathfish"


def _read_tree(paths: Sequence[Path]) -> Tree:
    return read_tree(*paths)


def _read_lines(paths: Sequence[Path]) -> None:
    if not sum(1 for path in paths for _ in read_json_lines(path)):
        raise DataError(f"{paths[0].name} is empty.")


def _download(
    name: str,
    dataset: str,
    files: Sequence[str],
    check: Callable[[Sequence[Path]], object],
    revision: str | None = None,
) -> Path:
    def fill(folder: Path) -> str:
        commit = hub_commit(dataset, files[0], revision)
        paths = [
            hub_file(dataset, file, kind="dataset", folder=folder, revision=commit)
            for file in files
        ]
        shutil.rmtree(folder / ".cache", ignore_errors=True)  # the Hub client's own notes
        try:
            check(paths)
        except DataError as error:
            raise DataUnavailable(f"{dataset} arrived damaged: {error}") from None
        return f"{dataset}@{commit}"

    return downloaded(name, fill, revision)
