"""What the built-in benchmarks share in finding their data: downloads, and declared subsets."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated

from pydantic import Field

from pytest_edueval.core.errors import DataError, DataUnavailable, explain, require_extra, suggest
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.data.downloads import fetch_once, gated_repository, home
from pytest_edueval.data.tables import read_csv

Revision = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)] | None
"""A commit, tag or branch of a data set on the Hugging Face Hub. None is the latest."""

_SOURCE_FILE = "source.txt"


def downloaded(name: str, fill: Callable[[Path], str], revision: str | None = None) -> Path:
    """The cached folder of a data set. If it is missing, `fill` writes it, and returns its source.

    Each revision has a folder of its own.
    """

    def fill_and_record(folder: Path) -> None:
        (folder / _SOURCE_FILE).write_text(fill(folder), encoding="utf-8")

    try:
        return fetch_once(_folder_name(name, revision), fill_and_record)
    except DataUnavailable as error:
        raise DataUnavailable(f"{error} With a local copy, pass --edueval-data DIR.") from None


def source_of(name: str, revision: str | None, data: Path | None) -> str | None:
    """`REPOSITORY@COMMIT` of a download. None for local data, and for a download made by 0.1."""
    path = home() / "data" / _folder_name(name, revision) / _SOURCE_FILE
    return path.read_text(encoding="utf-8") if data is None and path.is_file() else None


def refuse_local_revision(benchmark: str, revision: str | None, data: Path | None) -> None:
    """A revision chooses a download, so it would be ignored beside local data."""
    if revision is not None and data is not None:
        raise DataError(
            f"{benchmark}.revision chooses what to download, but the data is read from {data}. "
            "Leave out the setting, or --edueval-data."
        )


def hub_commit(dataset: str, filename: str, revision: str | None) -> str:
    """The commit that a revision stands for now, so that all files can be taken from that one."""
    require_extra("hub", "huggingface_hub", error=DataUnavailable)
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import GatedRepoError

    try:
        url = hf_hub_url(dataset, filename, repo_type="dataset", revision=revision)
        commit = get_hf_file_metadata(url).commit_hash
    except GatedRepoError as error:
        raise DataUnavailable(gated_repository(dataset, "dataset")) from error
    except Exception as error:  # the Hub's client raises those of whichever HTTP library it uses
        place = f"{dataset} at {revision}" if revision else dataset
        cause = explain(error).splitlines()[0]
        raise DataUnavailable(
            f"cannot download {filename} of {place} from the Hugging Face Hub ({cause})."
        ) from error
    return commit or revision or "main"


def listed_sizes(
    path: Path, columns: tuple[str, str], known: Collection[str] | None = None
) -> dict[str, int]:
    """The item counts by which a folder says that it is a subset. Empty if there is no such file.

    Args:
        path: A CSV file.
        columns: The columns of names and of counts. Without them, the first two are taken.
        known: The names that may be listed, if only some may.
    """
    if not path.is_file():
        return {}
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in read_csv(path)]
    first = [cell.lower() for cell in rows[0][1]] if rows else []
    places = [first.index(name) for name in columns] if set(columns) <= set(first) else [0, 1]
    sizes = {}
    for line, cells in rows:
        name, count = (cells[place] if place < len(cells) else "" for place in places)
        if not re.fullmatch(r"\d{1,9}", count):
            if line == rows[0][0]:
                continue  # the header
            raise DataError(f"{path}, line {line}: expected the columns {' and '.join(columns)}.")
        if known is not None and name not in known:
            raise DataError(
                f"{path}, line {line}: unknown {columns[0]} {name!r}. {suggest(name, known)}"
            )
        sizes[name] = int(count)
    if known is not None and not sizes:
        raise DataError(f"{path} lists no {columns[0]}s under its header, {','.join(columns)}.")
    return sizes


def _folder_name(name: str, revision: str | None) -> str:
    return name if revision is None else f"{name}-{fingerprint(revision)[:12]}"
