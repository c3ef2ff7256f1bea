"""From a file's rows to its questions."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_uppercase as LETTERS

from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.data.questions.decimals import refuse_ledger_signs, with_points
from pytest_edueval.data.questions.delimited import read_delimited
from pytest_edueval.data.questions.documents import read_documents
from pytest_edueval.data.questions.keys import Keyed, right_options
from pytest_edueval.data.questions.layout import Layout
from pytest_edueval.data.questions.options import Options, read_options
from pytest_edueval.data.questions.rows import Cell, Row, shown, text_of
from pytest_edueval.data.questions.source import Source
from pytest_edueval.data.questions.workbook import read_workbook

_READERS: dict[str, Callable[[Source], list[Row]]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".json": read_documents,
    ".jsonl": read_documents,
    ".xlsx": read_workbook,
}
SUFFIXES = tuple(_READERS)
_TOTALS = ("total", "totals", "sum", "合计", "总计")
_SHEET_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:REF|VALUE|DIV/0|NUM|NULL|SPILL)!)")


@dataclass(frozen=True)
class Question:
    place: str
    id: str
    text: str
    options: tuple[str, ...]
    answers: tuple[str, ...]
    """The right option's letter, or else each acceptable answer."""
    subject: str
    rubric: str


@dataclass(frozen=True)
class QuestionFile:
    questions: tuple[Question, ...]
    notes: tuple[str, ...]
    """What was assumed or passed over."""


def read_questions(path: Path, benchmark: str, layout: Layout) -> QuestionFile:
    """`benchmark` is the name under which messages offer settings."""
    source = Source(path, benchmark, layout)
    if (reader := _READERS.get(path.suffix.lower())) is None:
        raise source.error("", f"a question file ends in {', '.join(SUFFIXES)}. Save it as one.")
    rows = _without_trimmings(source, reader(source))
    if not rows:
        raise source.error("", "it holds no questions.")
    rows = [_with_distractors(source, row) for row in rows]
    texts = [_question(source, row) for row in rows]
    options = read_options(source, rows)
    answers = [_answers(source, row) for row in rows]
    choices = {
        number: _keyed(source, row, answers[number], options[number])
        for number, row in enumerate(rows)
        if options[number].texts
    }
    free = [(r.place, a) for n, r in enumerate(rows) if n not in choices for a in answers[n]]
    for place, answer in free:
        if _SHEET_ERROR.fullmatch(answer):
            raise source.error(place, f"the answer is the error {answer}. Correct the formula.")
    refuse_ledger_signs(source, free)
    rewritten = with_points(source, free)
    answers = [tuple(rewritten.get(answer, answer) for answer in each) for each in answers]
    for number, right in zip(choices, right_options(source, [*choices.values()]), strict=True):
        answers[number] = (LETTERS[right],)
    questions = (
        Question(
            row.place,
            id_,
            texts[n],
            options[n].texts,
            answers[n],
            _field(source, row, "subject"),
            _field(source, row, "rubric"),
        )
        for n, (row, id_) in enumerate(zip(rows, _ids(source, rows), strict=True))
    )
    return QuestionFile(tuple(questions), tuple(source.notes))


def _field(source: Source, row: Row, role: str) -> str:
    return text_of(source, row.place, role, row.fields.get(role))


def _is_empty(cell: Cell) -> bool:
    if isinstance(cell, list):
        return all(map(_is_empty, cell))
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _without_trimmings(source: Source, rows: list[Row]) -> list[Row]:
    """Drop numbered rows that were never filled in, headings, and a last row of totals."""
    roles = ("question", "options", "answer")
    blank = {row.place for row in rows if all(_is_empty(row.fields.get(r)) for r in roles)}
    if rows and not _is_empty(rows[-1].fields.get("answer")):
        last = [str(rows[-1].fields.get(role) or "") for role in ("question", "id", "subject")]
        if next(filter(None, last), "").rstrip(":：").casefold() in _TOTALS:
            blank.add(rows[-1].place)
    if blank:
        first = next(row.place for row in rows if row.place in blank)
        more = f" and {len(blank) - 1:,} more" if len(blank) > 1 else ""
        source.note(f"passed over {first}{more}, without a question")
    return [row for row in rows if row.place not in blank]


def _with_distractors(source: Source, row: Row) -> Row:
    """A right answer and wrong ones are options, in a fixed order that tells nothing."""
    if _is_empty(cells := row.fields.get("distractors")) or not isinstance(cells, list):
        return row
    listed = (each for cell in cells for each in (cell if isinstance(cell, list) else [cell]))
    wrong = {text_of(source, row.place, "wrong answer", each) for each in listed} - {""}
    question, right = _field(source, row, "question"), _field(source, row, "answer")
    if not right:
        return row
    options = sorted(wrong | {right}, key=lambda text: fingerprint(question, text))
    position = options.index(right)
    key = f"option {LETTERS[position : position + 1]}"
    return replace(row, fields={**row.fields, "options": options, "answer": key})


def _question(source: Source, row: Row) -> str:
    if not (text := _field(source, row, "question")):
        raise source.error(row.place, "the question is empty. Fill it in, or remove the row.")
    context = row.fields.get("context")
    passages = context if isinstance(context, list) else [context]
    parts = [text_of(source, row.place, "context", passage) for passage in passages]
    return "\n\n".join(filter(None, [*parts, text, _field(source, row, "input")]))


def _answers(source: Source, row: Row) -> tuple[str, ...]:
    cell = row.fields.get("answer")
    if isinstance(cell, dict) and "text" in cell:  # as in SQuAD
        cell = cell["text"]
    cells = cell if isinstance(cell, list) else [cell]
    if row.edueval:
        cells = [part for c in cells for part in (c.values() if isinstance(c, dict) else [c])]
    answers = tuple(filter(None, (text_of(source, row.place, "answer", each) for each in cells)))
    if not answers and (source.layout.needs_answers or not _is_empty(row.fields.get("options"))):
        raise source.error(row.place, "the answer is empty. Fill it in, or remove the row.")
    return ("\n".join(answers),) if row.edueval and answers else answers


def _keyed(source: Source, row: Row, answers: Sequence[str], options: Options) -> Keyed:
    if len(answers) != 1:
        raise source.error(
            row.place,
            f"there are {len(answers)} answers, but a question has one right option. Reword it.",
        )
    return Keyed(row.place, answers[0], options)


def _ids(source: Source, rows: Sequence[Row]) -> list[str]:
    ids = [_field(source, row, "id") for row in rows]
    if not any(ids):
        return [str(number) for number in range(len(rows))]
    if all(re.fullmatch(r"\d+\.0", id_) for id_ in ids):  # as pandas writes whole numbers
        ids = [id_.removesuffix(".0") for id_ in ids]
    remedy = "Give each row its own, or number the rows: " + source.setting('columns={"id": ""}')
    places: dict[str, str] = {}
    for row, id_ in zip(rows, ids, strict=True):
        if not id_:
            raise source.error(row.place, f"the id is empty. {remedy}")
        if id_ in places:
            raise source.error(row.place, f"{places[id_]} has the id {shown(id_)} too. {remedy}")
        places[id_] = row.place
    return ids
