"""The rows of one split of a dataset on the Hugging Face Hub."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from pytest_edueval.benchmarks._data import hub_commit
from pytest_edueval.core.errors import DataError, DataUnavailable, explain, require_extra
from pytest_edueval.data.downloads import hub_file, hub_rows
from pytest_edueval.data.tables import read_records


@dataclass(frozen=True)
class Split:
    """Where on the Hub a data set's rows are."""

    repository: str
    config: str
    name: str


def split_rows(
    split: Split, folder: Path, revision: str | None
) -> tuple[list[dict[str, Any]], str]:
    """The rows, and the commit that they are from. `folder` is scratch space."""
    repository = split.repository
    listed = sorted(_list_files(repository, revision))
    parts = [name for name in listed if _is_part(PurePosixPath(name), split)]
    whole = f"{split.config}.json"
    if not parts and whole not in listed:
        raise DataUnavailable(f"{repository} has no files for {split.config}/{split.name}.")
    commit = hub_commit(repository, parts[0] if parts else whole, revision)
    if parts:
        tables = (hub_rows(repository, part, folder, revision=commit) for part in parts)
        return [row for table in tables for row in table], commit
    scratch = folder / ".download"
    try:
        path = hub_file(repository, whole, kind="dataset", folder=scratch, revision=commit)
        return [record for _, record in read_records(path)], commit
    except DataError as error:
        raise DataUnavailable(f"{whole} of {split.repository} arrived damaged: {error}") from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _is_part(file: PurePosixPath, split: Split) -> bool:
    """The Hub's layout is CONFIG/SPLIT-00000-of-00001.parquet, with `data` for the default."""
    homes = ("data", "default", "") if split.config == "default" else (split.config,)
    return file.parent.name in homes and bool(
        re.fullmatch(rf"{split.name}(-.*)?\.parquet", file.name)
    )


def _list_files(repository: str, revision: str | None) -> list[str]:
    require_extra("hub", "huggingface_hub", error=DataUnavailable)
    from huggingface_hub import HfApi

    try:
        return HfApi().list_repo_files(repository, repo_type="dataset", revision=revision)
    except Exception as error:  # the Hub's client raises those of whichever HTTP library it uses
        cause = explain(error).splitlines()[0]
        raise DataUnavailable(
            f"cannot list {repository} on the Hugging Face Hub ({cause})."
        ) from error
