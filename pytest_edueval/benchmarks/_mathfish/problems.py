"""Reading problems, and resolving their labels to standards."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from pytest_edueval.benchmarks._mathfish.elements import TableStyle, fill_elements, is_table
from pytest_edueval.benchmarks._mathfish.records import NUMBERS_AS_TEXT, checked
from pytest_edueval.benchmarks._mathfish.standards import Tree
from pytest_edueval.core.errors import DataError, some
from pytest_edueval.data.tables import read_records
from pytest_edueval.data.text import read_text

_POSITIVE = ("addressing", "alignment")
_RELATIONS = (*_POSITIVE, "building on", "building towards")
_UNKNOWN = "dropped unknown standards"
_TOO_WIDE = "dropped labels that name a whole grade or category"
_ODD_RELATION = "only Addressing and Alignment are positives, so these relations were ignored"
_FLAT = "took as unlabelled, since `standards` is one flat pair and not a list of pairs"
_NO_RELATION = "took labels without a relation as positives"


@dataclass(frozen=True, slots=True)
class Problem:
    id: str
    text: str
    """As the model sees it, with its tables and images filled in."""
    positives: tuple[str, ...] = ()
    source: str = ""
    """The curriculum, and the type of activity."""
    has_image: bool | None = None
    has_table: bool | None = None
    """None if the file does not say."""


@dataclass(frozen=True)
class Problems:
    problems: tuple[Problem, ...]
    notes: tuple[str, ...] = ()


def _as_labels(labels: object) -> object:
    if isinstance(labels, str):
        return re.findall(r"[^,;\s][^,;]*", labels)
    for label in labels if isinstance(labels, list) else ():
        pair = isinstance(label, list) and list(map(type, label)) == [str, str]
        if not (pair or isinstance(label, str)):
            raise ValueError(f'A label is like ["Alignment", "4.NF.B.3"], not {json.dumps(label)}')
    return labels


def _as_elements(elements: object) -> object:
    """Tables of records, such as Parquet, give every problem every placeholder, mostly null."""
    if isinstance(elements, str):
        elements = json.loads(elements or "{}")
    if isinstance(elements, dict):
        return {key: value for key, value in elements.items() if value is not None}
    return elements or {}


Elements = Annotated[dict[str, str], BeforeValidator(_as_elements)]
_Labels = Annotated[list[tuple[str, str] | str], BeforeValidator(_as_labels)]


@dataclass(frozen=True, slots=True)
class _Record:
    __pydantic_config__ = NUMBERS_AS_TEXT

    id: str
    text: str
    elements: Elements | None = None
    standards: _Labels = field(default_factory=list)
    standard_ids: _Labels = field(default_factory=list)
    source: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)


def read_problems(paths: Sequence[Path], tree: Tree, style: TableStyle) -> Problems:
    problems: dict[str, Problem] = {}
    notes = []
    for path in paths:
        findings: dict[str, dict[str, None]] = defaultdict(dict)
        records = _records(path)
        for where, raw in records:
            record = checked(_Record, raw, f"{path}, {where}")
            if not (record.id.strip() and record.text.strip()):
                raise DataError(f'{path}, {where}: a problem needs an "id" and a "text".')
            if record.id in problems:
                raise DataError(f"{path}, {where}: the id {record.id!r} appears twice.")
            problems[record.id] = _problem(record, _positives(record, tree, findings), style)
        if not records:
            raise DataError(f"{path} has no problems.")
        # Each unknown standard is a typing slip to mend, so many more of those are named.
        notes += [
            f"{path.name}: {what}: {some(names, 50 if what == _UNKNOWN else 3)}"
            for what, names in findings.items()
        ]
    return Problems(tuple(problems.values()), tuple(notes))


def _records(path: Path) -> list[tuple[str, dict[str, Any]]]:
    """JSON Lines, an array, one problem, or an object that has problems under their ids."""
    whole = None
    with suppress(ValueError, RecursionError):
        whole = json.loads(read_text(path))
    if not isinstance(whole, dict):
        return read_records(path)
    if all(isinstance(each, dict) for each in whole.values()):
        return [(f"key {id_!r}", {"id": id_, **each}) for id_, each in whole.items()]
    return [("record 1", whole)]


def _problem(record: _Record, positives: Iterable[str], style: TableStyle) -> Problem:
    elements = record.elements or {}
    tables = [is_table(*element) for element in elements.items()]
    known = record.elements is not None
    return Problem(
        record.id,
        fill_elements(record.text, elements, style),
        tuple(sorted(set(positives))),
        f"{record.source} {record.metadata.get('problem_activity_type') or ''}".strip(),
        has_image=not all(tables) if known else None,
        has_table=any(tables) if known else None,
    )


def _positives(record: _Record, tree: Tree, findings: dict[str, dict[str, None]]) -> Iterator[str]:
    labels = record.standards or record.standard_ids
    if labels and isinstance(labels[0], str) and labels[0].lower() in _RELATIONS:
        findings[_FLAT][record.id] = None
        return
    for label in labels:
        if isinstance(label, str):
            findings[_NO_RELATION][record.id] = None
        relation, written = (_POSITIVE[0], label) if isinstance(label, str) else label
        if (meant := relation.strip().lower()) not in _RELATIONS:
            findings[_ODD_RELATION][relation] = None
        if (id_ := tree.normalise(written)) is None:
            findings[_UNKNOWN][written] = None
        elif not (standards := tree.standards_of(id_)):
            findings[_TOO_WIDE][written] = None
        elif meant in _POSITIVE:
            yield from standards
