"""Users' own question files, as people really save them.

A file becomes rows of named fields (`delimited`, `workbook`, `documents`, `headers`), and those
become questions (`options`, `keys`, `reading`).
"""

from pytest_edueval.data.questions.layout import Columns, Layout
from pytest_edueval.data.questions.reading import SUFFIXES, Question, QuestionFile, read_questions

__all__ = ["SUFFIXES", "Columns", "Layout", "Question", "QuestionFile", "read_questions"]
