"""The standards that a traversal gave each problem, and how often it gave each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, fields
from itertools import groupby
from pathlib import Path
from typing import Any

from pytest_edueval.benchmarks._mathfish.task_files import file_stem
from pytest_edueval.formats.mathfish import json_lines, mathfish_lines
from pytest_edueval.formats.writing import csv_text, write_files
from pytest_edueval.results.lines import Line
from pytest_edueval.results.loading import SavedRun

FORMAT = 1
_COUNTED = ("standard", "domain", "group", "grade")


@dataclass(frozen=True)
class _Tagged:
    id: str
    sample: int
    status: str
    standards: list[str]
    domains: list[str]
    groups: list[str]
    grades: list[str]
    gold: list[str]
    text: str


@dataclass(frozen=True)
class _Count:
    by: str
    name: str
    problems: int
    share: float
    description: str


def export(run: SavedRun, out: Path) -> list[Path]:
    texts = {}
    traversed = sorted(mathfish_lines(run, "predicted_size"), key=_stem)
    for stem, group in groupby(traversed, _stem):
        lines = sorted(group, key=lambda line: (line["id"], line["sample"]))
        tables: dict[str, tuple[type, Sequence[Any]]] = {
            "tags": (_Tagged, list(map(_tagged, lines))),
            "counts": (_Count, _counts(lines)),
        }
        for name, (kind, rows) in tables.items():
            cells = (["; ".join(c) if isinstance(c, list) else c for c in astuple(r)] for r in rows)
            texts[f"{stem}.{name}.csv"] = csv_text([[f.name for f in fields(kind)], *cells])
            texts[f"{stem}.{name}.jsonl"] = json_lines(
                [{"format": FORMAT, **asdict(r)} for r in rows]
            )
    return write_files(out, texts)


def _stem(line: Line) -> str:
    return file_stem(line["benchmark"], line["task"])


def _tags(line: Line) -> list[dict[str, str]]:
    return [] if line["outcome"] == "error" else line["details"]["tags"]


def _values(line: Line, by: str) -> list[str]:
    return sorted({tag[by] for tag in _tags(line)})


def _tagged(line: Line) -> _Tagged:
    if line["outcome"] == "error":
        status = "error"
    elif line["answer"] is None:
        status = "no_answer"
    elif any(asked["answer"] is None for asked in line["details"]["questions"]):
        status = "partial"
    else:
        status = "tagged" if line["answer"] else "none"
    standards, domains, groups, grades = (_values(line, by) for by in _COUNTED)
    return _Tagged(
        line.get("cluster") or line["id"],
        line["sample"],
        status,
        standards,
        domains,
        groups,
        grades,
        line["target"] or [],
        line.get("question", ""),
    )


def _counts(lines: Sequence[Line]) -> list[_Count]:
    """A problem counts once under each value that any of its samples gave it."""
    described = {tag["standard"]: tag["description"] for line in lines for tag in _tags(line)}
    total, counts = len({line["id"] for line in lines}), []
    for by in _COUNTED:
        pairs = sorted({(name, line["id"]) for line in lines for name in _values(line, by)})
        counts += [
            _Count(by, name, count, round(count / total, 4), described.get(name, ""))
            for name, count in Counter(name for name, _ in pairs).most_common()
        ]
    return counts
