"""ZeroEval's files: `zeroeval/TASK.jsonl`, local or downloaded."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from pytest_edueval.benchmarks._data import downloaded, listed_sizes, source_of
from pytest_edueval.benchmarks._zeroeval.hub import Split, split_rows
from pytest_edueval.core.errors import DataError, DataUnavailable
from pytest_edueval.core.validation import first_problem
from pytest_edueval.data.tables import read_records


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]


class Row(BaseModel):
    """The fields that a task needs of a record. Others are ignored."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)


R = TypeVar("R", bound=Row)


@dataclass(frozen=True)
class Dataset:
    """One task's data: its name, its number of rows, and its place on the Hub."""

    name: str
    size: int
    splits: tuple[Split, ...]
    """Where it can be had, best first."""

    def source(self, revision: str | None, data: Path | None) -> str | None:
        """The repository and commit that it was downloaded from."""
        return source_of(f"zeroeval-{self.name}", revision, data)


def read_rows(dataset: Dataset, kind: type[R], data: Path | None, revision: str | None) -> list[R]:
    """The checked records. Without `data`, they are downloaded."""
    path = _find_local(dataset, data) if data else _fetch(dataset, kind, revision)
    rows = list(_checked(read_records(path), kind, lambda why: DataError(f"{path}, {why}")))
    if not rows:
        raise DataError(f"{path} has no records.")
    return rows


def subset_sizes(data: Path | None) -> dict[str, int]:
    """The counts in `sizes.csv`, by scope, by which a folder says that it is a subset."""
    return listed_sizes(data / "zeroeval" / "sizes.csv", ("scope", "items")) if data else {}


def _checked(
    records: list[tuple[str, dict[str, Any]]], kind: type[R], failure: Callable[[str], Exception]
) -> Iterator[R]:
    for where, record in records:
        try:
            yield kind.model_validate(record)
        except ValidationError as error:
            needed = (name for name, each in kind.model_fields.items() if each.is_required())
            raise failure(
                f"{where}: {first_problem(error)}. Each record needs {', '.join(needed)}."
            ) from None


def _find_local(dataset: Dataset, data: Path) -> Path:
    for folder in (data / "zeroeval", data):
        for ending in (".jsonl", ".jsonl.gz", ".json"):
            if (path := folder / f"{dataset.name}{ending}").is_file():
                return path
    raise DataUnavailable(
        f"{data} has no zeroeval/{dataset.name}.jsonl. Leave out --edueval-data to download it, "
        "or choose what runs with --edueval-select."
    )


def _fetch(dataset: Dataset, kind: type[Row], revision: str | None) -> Path:
    def download(folder: Path) -> str:
        failures = []
        for split in dataset.splits:
            try:
                records, commit = split_rows(split, folder, revision)
                rows = _checked_download(records, split, dataset, kind)
            except DataUnavailable as error:
                failures.append(str(error))
                continue
            lines = (json.dumps(row.model_dump(exclude_none=True)) + "\n" for row in rows)
            (folder / f"{dataset.name}.jsonl").write_text("".join(lines), encoding="utf-8")
            return f"{split.repository}@{commit}"
        raise DataUnavailable(" ".join(failures))

    return downloaded(f"zeroeval-{dataset.name}", download, revision) / f"{dataset.name}.jsonl"


def _checked_download(
    records: list[dict[str, Any]], split: Split, dataset: Dataset, kind: type[R]
) -> list[R]:
    if len(records) != dataset.size:
        raise DataUnavailable(
            f"{split.repository} has {len(records):,} rows of {dataset.name}, not {dataset.size:,}."
        )
    placed = [(f"row {number}", record) for number, record in enumerate(records, 1)]
    return list(_checked(placed, kind, lambda why: DataUnavailable(f"{split.repository}, {why}")))
