"""Explained exemplars: reading a file of them, choosing some, and writing them into a prompt."""

import ast
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from pytest_edueval.benchmarks._mathfish.draws import Key, one_of, sample
from pytest_edueval.benchmarks._mathfish.elements import TableStyle, fill_elements
from pytest_edueval.benchmarks._mathfish.menus import LEVELS
from pytest_edueval.benchmarks._mathfish.problems import Elements
from pytest_edueval.benchmarks._mathfish.questions import lettered, letters
from pytest_edueval.benchmarks._mathfish.records import NUMBERS_AS_TEXT, checked
from pytest_edueval.benchmarks._mathfish.task_files import YesNo
from pytest_edueval.benchmarks._mathfish.wordings import Format
from pytest_edueval.core.errors import DataError
from pytest_edueval.data.tables import read_csv, read_records

# The published draws. `HS_0` to `HS_2` are the three high-school exemplars.
_DRAWS: dict[int, list[tuple[str, ...]]] = {
    1: [(grade,) for grade in ("K", *"12345678", "HS_0")],
    3: [("K", "7", "HS_0"), ("K", "3", "5"), ("6", "7", "8"), ("HS_0", "HS_1", "HS_2")],
}


@dataclass(frozen=True, slots=True)
class Solved:
    """A question about an exemplar, with its answer. One description alone is to be verified."""

    options: tuple[str, ...]
    answer: str | tuple[int, ...]
    explanation: str


@dataclass(frozen=True, slots=True)
class Exemplar:
    id: str
    grade: str
    text: str
    solved: Mapping[str, Solved]
    """By level. For verification, the level is `standard`."""


def choose_shots(exemplars: Sequence[Exemplar], count: int, key: Key) -> list[Exemplar]:
    """One of the published draws of grades, or any exemplars if the file has none of those."""
    by_grade = defaultdict(list)
    for exemplar in exemplars:
        by_grade[exemplar.grade].append(exemplar)
    if not (draws := [each for each in _DRAWS[count] if by_grade.keys() >= set(each)]):
        return sample(exemplars, count, key)
    return [one_of(by_grade[grade], (*key, grade)) for grade in one_of(draws, key)]


def shots_text(exemplars: Sequence[Exemplar], level: str, format_: Format) -> str:
    parts = []
    for number, exemplar in enumerate(exemplars, 1):
        solved = exemplar.solved[level]
        if isinstance(solved.answer, str):
            asked = f"Standard:\n{solved.options[0]}\n"
            reply = f"{solved.answer.title()}. {solved.explanation}"
        else:
            asked = f"Options:\n{lettered(solved.options)}"
            reply = written_reply(solved.answer, format_, solved.explanation)
        parts.append(f"Example {number}\nProblem:\n{exemplar.text}\n{asked}Reply:\n{reply}\n\n")
    return "".join(parts) + "Now for the real one.\n\n"


def written_reply(picks: Sequence[int], format_: Format, explanation: str = "") -> str:
    answer = ", ".join(letters(picks)) or "none"
    if format_ == "json":
        reply = {"explanation": explanation} if explanation else {}
        return json.dumps(reply | {"answer": answer}, ensure_ascii=False)
    return answer if format_ == "comma_list" else f"{explanation}\nAnswer: {answer}".lstrip()


def _as_list(cell: object) -> object:
    """In CSV, a list is written as in Python."""
    try:
        return ast.literal_eval(cell.strip()) if isinstance(cell, str) else cell
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        raise ValueError("Write a list, such as [0, 2] or ['one', 'another']") from None


@dataclass(frozen=True, slots=True)
class _Row:
    __pydantic_config__ = NUMBERS_AS_TEXT

    id: str
    grade: str
    text: str
    elements: Elements = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Verdict:
    standard_description: str
    aligns: YesNo
    explanation: str


_Options = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
_Answers = Annotated[tuple[int, ...], BeforeValidator(_as_list)]


@dataclass(frozen=True, slots=True)
class _Picks:
    domain_options: _Options
    domain_answers: _Answers
    domain_explanation: str
    cluster_options: _Options
    cluster_answers: _Answers
    cluster_explanation: str
    standard_options: _Options
    standard_answers: _Answers
    standard_explanation: str


def read_exemplars(paths: Sequence[Path], verifying: bool, style: TableStyle) -> list[Exemplar]:
    [path] = paths
    exemplars = []
    for place, record in _rows(path):
        row = checked(_Row, record, where := f"{path}, {place}")
        solved = _verdict(record, where) if verifying else _picks(record, where)
        text = fill_elements(row.text, row.elements, style).strip()
        exemplars.append(Exemplar(row.id, row.grade.strip().upper(), text, solved))
    return exemplars


def _rows(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    if ".csv" not in path.name.lower():
        yield from read_records(path)
        return
    rows = read_csv(path)
    header = ["_".join(name.lower().split()) for name in next(rows, (0, []))[1]]
    if "text" not in header:
        raise DataError(
            f'{path}: the first row must name the columns, "text" among them, by commas.'
        )
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise DataError(f"{path}, line {line}: there are more cells than columns.")
        named = zip(header, map(str.strip, cells), strict=False)
        yield f"line {line}", {name: cell.replace("\r\n", "\n") for name, cell in named if cell}


def _verdict(record: dict[str, Any], where: str) -> dict[str, Solved]:
    row = checked(_Verdict, record, where)
    return {"standard": Solved((row.standard_description,), row.aligns, row.explanation.strip())}


def _picks(record: dict[str, Any], where: str) -> dict[str, Solved]:
    row = checked(_Picks, record, where)
    solved: dict[str, Solved] = {}
    for level in LEVELS:
        options, answers, why = (
            getattr(row, f"{level}_{part}") for part in ("options", "answers", "explanation")
        )
        if not all(0 <= answer < len(options) for answer in answers):
            raise DataError(f"{where}: {level}_answers must count {level}_options from 0.")
        solved[level] = Solved(options, answers, why.strip())
    return solved
