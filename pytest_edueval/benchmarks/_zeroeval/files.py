"""ZeroEval's files: `zeroeval/TASK.jsonl`, local or downloaded."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from pytest_edueval.benchmarks._zeroeval.hub import Split, split_rows
from pytest_edueval.core.errors import DataError, DataUnavailable
from pytest_edueval.data.downloads import fetch_once
from pytest_edueval.data.tables import read_csv, read_records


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
    name: str
    size: int
    splits: tuple[Split, ...]
    """Where it can be had, best first."""


def read_rows(dataset: Dataset, kind: type[R], data: Path | None) -> list[R]:
    path = _find_local(dataset, data) if data else _fetch(dataset, kind)
    rows = list(_checked(read_records(path), kind, lambda why: DataError(f"{path}, {why}")))
    if not rows:
        raise DataError(f"{path} has no records.")
    return rows


def listed_sizes(data: Path | None) -> dict[str, int]:
    """The counts in `sizes.csv`, by scope, by which a folder says that it is a subset."""
    if data is None or not (path := data / "zeroeval" / "sizes.csv").is_file():
        return {}
    sizes = {}
    for at, (line, cells) in enumerate(read_csv(path)):
        scope, count, *_ = (cell.strip() for cell in (*cells, ""))
        if count.isdecimal() and len(count) < 10:
            sizes[scope] = int(count)
        elif at:
            raise DataError(f"{path}, line {line}: expected a scope and its number of items.")
    return sizes


def _checked(
    records: list[tuple[str, dict[str, Any]]], kind: type[R], failure: Callable[[str], Exception]
) -> Iterator[R]:
    for where, record in records:
        try:
            yield kind.model_validate(record)
        except ValidationError as error:
            problem = error.errors()[0]
            field = ".".join(map(str, problem["loc"]))
            if problem["type"] == "missing":
                needed = (name for name, each in kind.model_fields.items() if each.is_required())
                cause = f'no "{field}" key. Each record needs {", ".join(needed)}'
            else:
                cause = f'"{field}": ' * bool(field) + problem["msg"].removeprefix("Value error, ")
            raise failure(f"{where}: {cause}.") from None


def _find_local(dataset: Dataset, data: Path) -> Path:
    for folder in (data / "zeroeval", data):
        for ending in (".jsonl", ".jsonl.gz", ".json"):
            if (path := folder / f"{dataset.name}{ending}").is_file():
                return path
    raise DataUnavailable(
        f"{data} has no zeroeval/{dataset.name}.jsonl. Leave out --edueval-data to download it, "
        "or choose what runs with --edueval-select."
    )


def _fetch(dataset: Dataset, kind: type[Row]) -> Path:
    def download(folder: Path) -> None:
        failures = []
        for split in dataset.splits:
            try:
                rows = _download(split, dataset, kind, folder)
            except DataUnavailable as error:
                failures.append(str(error))
                continue
            lines = (json.dumps(row.model_dump(exclude_none=True)) + "\n" for row in rows)
            (folder / f"{dataset.name}.jsonl").write_text("".join(lines), encoding="utf-8")
            return
        raise DataUnavailable(f"{' '.join(failures)} With a local copy, pass --edueval-data DIR.")

    return fetch_once(f"zeroeval-{dataset.name}", download) / f"{dataset.name}.jsonl"


def _download(split: Split, dataset: Dataset, kind: type[R], folder: Path) -> list[R]:
    records = split_rows(split, folder)
    if len(records) != dataset.size:
        raise DataUnavailable(
            f"{split.repository} has {len(records):,} rows of {dataset.name}, not {dataset.size:,}."
        )
    placed = [(f"row {number}", record) for number, record in enumerate(records, 1)]
    return list(_checked(placed, kind, lambda why: DataUnavailable(f"{split.repository}, {why}")))
