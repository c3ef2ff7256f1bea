"""The rows of one split of a dataset on the Hugging Face Hub."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from pytest_edueval.core.errors import DataError, DataUnavailable, explain, require_extra
from pytest_edueval.data.downloads import hub_file, hub_rows
from pytest_edueval.data.tables import read_records


@dataclass(frozen=True)
class Split:
    repository: str
    config: str
    name: str


def split_rows(split: Split, folder: Path) -> list[dict[str, Any]]:
    """`folder` is scratch space."""
    listed = sorted(_list_files(split.repository))
    if parts := [name for name in listed if _is_part(PurePosixPath(name), split)]:
        return [row for part in parts for row in hub_rows(split.repository, part, folder)]
    if (whole := f"{split.config}.json") not in listed:
        raise DataUnavailable(f"{split.repository} has no files for {split.config}/{split.name}.")
    scratch = folder / ".download"
    try:
        path = hub_file(split.repository, whole, kind="dataset", folder=scratch)
        return [record for _, record in read_records(path)]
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


def _list_files(repository: str) -> list[str]:
    require_extra("hub", "huggingface_hub", error=DataUnavailable)
    from huggingface_hub import HfApi

    try:
        return HfApi().list_repo_files(repository, repo_type="dataset")
    except Exception as error:  # the Hub's client raises those of whichever HTTP library it uses
        cause = explain(error).splitlines()[0]
        raise DataUnavailable(
            f"cannot list {repository} on the Hugging Face Hub ({cause})."
        ) from error
