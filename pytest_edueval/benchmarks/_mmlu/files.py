"""MMLU's files: `dev/SUBJECT_dev.csv` and `test/SUBJECT_test.csv`, local or downloaded."""

import csv
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from pytest_edueval.benchmarks._data import downloaded, hub_commit
from pytest_edueval.benchmarks._mmlu.digests import note_changed_rows
from pytest_edueval.benchmarks._mmlu.subjects import EXAMPLES_PER_SUBJECT, SUBJECTS
from pytest_edueval.core.errors import DataError, DataUnavailable
from pytest_edueval.data.downloads import hub_rows
from pytest_edueval.data.tables import read_csv

LETTERS = ("A", "B", "C", "D")
_DATASET = "cais/mmlu"
_PARQUET = "all/{}-00000-of-00001.parquet"


class Row(NamedTuple):
    """One question, with the letter of its right option."""

    question: str
    options: tuple[str, ...]
    answer: str


def find_local(data: Path) -> Path | None:
    """MMLU's folder within `data`. The original archive unpacks to a folder called `data`."""
    places = (data / "mmlu", data / "mmlu" / "data", data / "data", data)
    return next((place for place in places if any(place.glob("test/*_test.csv"))), None)


def locate(data: Path | None, revision: str | None = None) -> Path:
    """The folder that holds `dev` and `test`. Without `data`, it is downloaded."""
    if data is None:
        return downloaded("mmlu", lambda folder: _download(folder, revision), revision)
    if folder := find_local(data):
        return folder
    raise DataUnavailable(
        f"{data} has no mmlu/test/SUBJECT_test.csv. Leave out --edueval-data to download MMLU."
    )


def read_rows(folder: Path, subject: str, split: str, *, check: bool = False) -> list[Row]:
    """A subject's rows. With `check`, those that are not the published ones get a note."""
    path = folder / split / f"{subject}_{split}.csv"
    if not path.is_file():
        raise DataUnavailable(f"{path} is missing.")
    rows = {}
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
        rows[line] = [*cells[:5], answer]
    if not rows:
        raise DataError(f"{path} has no rows.")
    if check:
        note_changed_rows(path, rows)
    return [Row(cells[0], tuple(cells[1:5]), cells[5]) for cells in rows.values()]


def _download(folder: Path, revision: str | None) -> str:
    commit = hub_commit(_DATASET, _PARQUET.format("dev"), revision)
    for split in ("dev", "test"):
        subjects = defaultdict(list)
        for row in hub_rows(_DATASET, _PARQUET.format(split), folder, revision=commit):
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
    return f"{_DATASET}@{commit}"
