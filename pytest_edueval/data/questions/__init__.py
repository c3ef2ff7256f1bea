"""Users' own question files, as people really save them.

1. `reader` parses a file into grids or records (`delimited`, `workbook`, `documents`, `parquet`).
2. `headers` and `records` make rows of those, in which `roles` has given columns their roles.
3. `reading` makes questions of the rows (`options`, `keys`, `decimals`, `chats`).
4. `unused` accounts for every column that is left.

A step that a setting could get past raises a `Refusal`. `remedies` tries those settings before
the message offers them.
"""

from pytest_edueval.data.questions.columns import Column
from pytest_edueval.data.questions.layout import Columns, Layout
from pytest_edueval.data.questions.reader import SUFFIXES, QuestionReader
from pytest_edueval.data.questions.reading import Question, QuestionFile
from pytest_edueval.data.questions.records import listed_rows
from pytest_edueval.data.questions.remedies import Refusal, Remedy, with_remedies
from pytest_edueval.data.questions.unused import UNUSED

__all__ = [
    "SUFFIXES",
    "UNUSED",
    "Column",
    "Columns",
    "Layout",
    "Question",
    "QuestionFile",
    "QuestionReader",
    "Refusal",
    "Remedy",
    "listed_rows",
    "with_remedies",
]
