"""MMLU's files: `dev/SUBJECT_dev.csv` and `test/SUBJECT_test.csv`, local or downloaded."""

import csv
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from pytest_edueval.benchmarks._mmlu.subjects import EXAMPLES_PER_SUBJECT, SUBJECTS
from pytest_edueval.core.errors import DataError, DataUnavailable, suggest
from pytest_edueval.data.downloads import fetch_once, hub_rows
from pytest_edueval.data.tables import read_csv

LETTERS = ("A", "B", "C", "D")
_DATASET = "cais/mmlu"


class Row(NamedTuple):
    question: str
    options: tuple[str, ...]
    answer: str


def find_local(data: Path) -> Path | None:
    """MMLU's folder within `data`. The original archive unpacks to a folder called `data`."""
    places = (data / "mmlu", data / "mmlu" / "data", data / "data", data)
    return next((place for place in places if any(place.glob("test/*_test.csv"))), None)


def locate(data: Path | None) -> Path:
    if data is None:
        try:
            return fetch_once("mmlu", _download)
        except DataUnavailable as error:
            raise DataUnavailable(f"{error} With a local copy, pass --edueval-data DIR.") from None
    if folder := find_local(data):
        return folder
    raise DataUnavailable(
        f"{data} has no mmlu/test/SUBJECT_test.csv. Leave out --edueval-data to download MMLU."
    )


def read_rows(folder: Path, subject: str, split: str) -> list[Row]:
    path = folder / split / f"{subject}_{split}.csv"
    if not path.is_file():
        raise DataUnavailable(f"{path} is missing.")
    rows = []
    for line, cells in read_csv(path):
        while len(cells) > 6 and not cells[-1].strip():
            cells.pop()
        if len(cells) != 6:
            raise DataError(
                f"{path}, line {line}: expected a question, four options and a letter, "
                f"separated by commas, but found {len(cells)} cells."
            )
        if (answer := cells[5].strip().upper()) not in LETTERS:
            raise DataError(
                f"{path}, line {line}: the answer is {cells[5]!r}, not A, B, C or D. "
                "MMLU's files have no header row."
            )
        rows.append(Row(cells[0], tuple(cells[1:5]), answer))
    if not rows:
        raise DataError(f"{path} has no rows.")
    return rows


def listed_sizes(folder: Path) -> dict[str, int] | None:
    """The subjects and row counts in `subjects.csv`, by which a folder says that it is a subset."""
    path = folder / "subjects.csv"
    if not path.is_file():
        return None
    rows = list(read_csv(path))
    header = [cell.strip().lower() for cell in rows[0][1]] if rows else []
    sizes = {}
    for line, cells in rows[1:]:
        row = dict(zip(header, map(str.strip, cells), strict=False))
        if "subject" not in row or not row.get("test_rows", "").isdecimal():
            raise DataError(f"{path}, line {line}: expected the columns subject and test_rows.")
        if (subject := row["subject"]) not in SUBJECTS:
            raise DataError(
                f"{path}, line {line}: unknown subject {subject!r}. {suggest(subject, SUBJECTS)}"
            )
        sizes[subject] = int(row["test_rows"])
    if not sizes:
        raise DataError(f"{path} lists no subjects.")
    return sizes


def _download(folder: Path) -> None:
    for split in ("dev", "test"):
        subjects = defaultdict(list)
        for row in hub_rows(_DATASET, f"all/{split}-00000-of-00001.parquet", folder):
            try:
                cells = [row["question"], *row["choices"], dict(enumerate(LETTERS))[row["answer"]]]
                subjects[row["subject"]].append(cells)
            except (KeyError, TypeError) as error:
                raise DataUnavailable(f"{_DATASET} has an unexpected row: {row}.") from error
        (folder / split).mkdir()
        for name, task in SUBJECTS.items():
            expected = task.size if split == "test" else EXAMPLES_PER_SUBJECT
            if len(subjects[name]) != expected:
                raise DataUnavailable(
                    f"{_DATASET} has {len(subjects[name])} {split} rows for {name}, "
                    f"where MMLU has {expected}."
                )
            path = folder / split / f"{name}_{split}.csv"
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(subjects[name])
