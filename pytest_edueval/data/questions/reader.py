"""Reading a question file in any of its formats, or rows from Python."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pytest_edueval.data.questions.columns import Column
from pytest_edueval.data.questions.delimited import delimited_rows, parse_delimited
from pytest_edueval.data.questions.documents import document_rows, parse_documents
from pytest_edueval.data.questions.layout import Layout
from pytest_edueval.data.questions.parquet import parse_parquet
from pytest_edueval.data.questions.reading import QuestionFile, read_questions, usable_rows
from pytest_edueval.data.questions.records import python_records, record_rows
from pytest_edueval.data.questions.rows import Row
from pytest_edueval.data.questions.source import Source
from pytest_edueval.data.questions.unused import column_uses
from pytest_edueval.data.questions.workbook import parse_workbook, workbook_rows


@dataclass(frozen=True)
class _Format:
    parse: Callable[[Source], Any]
    """The slow step, which depends on no setting but `sheet` and `encoding`."""
    rows: Callable[[Source, Any], Iterable[Row]]
    """The rows in what was parsed."""


_FORMATS = {
    ".csv": _Format(parse_delimited, delimited_rows),
    ".tsv": _Format(parse_delimited, delimited_rows),
    ".json": _Format(parse_documents, document_rows),
    ".jsonl": _Format(parse_documents, document_rows),
    ".xlsx": _Format(parse_workbook, workbook_rows),
    ".parquet": _Format(parse_parquet, record_rows),
}
SUFFIXES = tuple(_FORMATS)


class QuestionReader:
    """The questions of one file, or of one list of dictionaries.

    The benchmark makes it, and calls `read` with its settings. If that is refused, it calls `read`
    again for each remedy that it tries, so the parsed file is kept until the reader is dropped.
    """

    def __init__(self, origin: Path | Sequence[Any], benchmark: str) -> None:
        """`benchmark` is the name under which messages offer settings."""
        self._origin = origin
        self._benchmark = benchmark
        self._parsed: dict[tuple[str | None, str | None], tuple[Source, Any]] = {}

    def read(self, layout: Layout) -> QuestionFile:
        """The questions. Raises `Refusal` if other settings might do, and else `DataError`."""
        return read_questions(*self._rows(layout))

    def column_uses(self, layout: Layout) -> Mapping[Column, str]:
        """How each column is taken, whatever its cells hold."""
        return column_uses(*self._rows(layout))

    def _rows(self, layout: Layout) -> tuple[Source, Sequence[Row]]:
        name = self._origin if isinstance(self._origin, Path) else Path(self._benchmark)
        source = Source(name, self._benchmark, layout)
        format_ = self._format(source)
        key = layout.sheet, layout.encoding
        if key not in self._parsed:
            self._parsed[key] = source, format_.parse(source)
        after_parsing, parsed = self._parsed[key]
        source = replace(after_parsing, layout=layout, notes=[*after_parsing.notes])
        return source, usable_rows(source, list(format_.rows(source, parsed)))

    def _format(self, source: Source) -> _Format:
        origin = self._origin
        if not isinstance(origin, Path):
            return _Format(lambda source: python_records(source, origin), record_rows)
        if origin.suffix.lower() not in _FORMATS:
            raise source.error(
                "", f"a question file ends in {', '.join(SUFFIXES)}. Save it as one."
            )
        return _FORMATS[origin.suffix.lower()]
