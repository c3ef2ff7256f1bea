"""From a file's rows to its questions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pytest_edueval.core.messages import Message
from pytest_edueval.data.questions.answers import settled_answers, written_answers
from pytest_edueval.data.questions.chats import (
    Call,
    holds_tools,
    is_chat,
    read_calls,
    read_messages,
    read_tools,
)
from pytest_edueval.data.questions.columns import Column, name_key
from pytest_edueval.data.questions.damage import note_damage
from pytest_edueval.data.questions.distractors import with_distractors
from pytest_edueval.data.questions.guesses import guess_columns
from pytest_edueval.data.questions.options import read_options
from pytest_edueval.data.questions.profiles import profiles_of
from pytest_edueval.data.questions.rows import (
    Row,
    field_text,
    is_empty,
    shown,
)
from pytest_edueval.data.questions.source import Source
from pytest_edueval.data.questions.unused import UNUSED, check_unused, column_uses
from pytest_edueval.data.questions.wording import (
    check_prompt,
    placeholder_fills,
    question_text,
    transcript,
)

_TOTALS = ("total", "totals", "sum", "合计", "总计")


@dataclass(frozen=True, kw_only=True)
class Question:
    place: str
    id: str
    text: str
    """With its context. Of a chat, the transcript."""
    messages: tuple[Message, ...]
    options: tuple[str, ...]
    answers: tuple[str, ...]
    """The right option's letter, or else each acceptable answer."""
    tools: tuple[Mapping[str, Any], ...]
    calls: tuple[Call, ...]
    """The tool calls that are its answer."""
    subject: str
    rubric: str
    fills: Mapping[str, str]
    """The text for each placeholder of the prompt that names a column."""
    row: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class QuestionFile:
    name: str
    """What messages call it."""
    questions: tuple[Question, ...]
    uses: Mapping[Column, str]
    """How each column was taken."""
    placeholders: Mapping[str, Column]
    """The column of each placeholder of the prompt that names one."""
    decimal_comma: bool
    notes: tuple[str, ...]
    """What was assumed or passed over."""


def usable_rows(source: Source, rows: Sequence[Row]) -> Sequence[Row]:
    """The rows that hold questions, with only the roles that have an effect."""
    rows = _without_trimmings(source, rows)
    if not rows:
        raise source.error("", "it holds no questions.")
    return _without_idle_roles(source, rows)


def read_questions(source: Source, rows: Sequence[Row]) -> QuestionFile:
    """The questions in usable rows. What one row leaves open, the others may settle."""
    chats = [read_messages(source, row) for row in rows]
    uses = column_uses(source, rows)
    placeholders = source.layout.named_in_prompt(list(uses))
    check_prompt(source, uses, placeholders)
    _refuse_empty_columns(source, rows, uses)
    rows = with_distractors(source, rows)
    check_unused(source, rows, uses)
    options = read_options(source, rows)
    calls = [read_calls(source, row) for row in rows]
    written = [() if calls[n] else written_answers(source, row) for n, row in enumerate(rows)]
    answers, mark = settled_answers(source, rows, written, options)
    questions = []
    for n, (row, id_) in enumerate(zip(rows, _ids(source, rows), strict=True)):
        fills = placeholder_fills(source, row, placeholders, is_chat=bool(chats[n]))
        question = Question(
            place=row.place,
            id=id_,
            text=transcript(chats[n]) or question_text(source, row, fills),
            messages=chats[n],
            options=options[n].texts,
            answers=answers[n],
            tools=read_tools(source, row),
            calls=calls[n],
            subject=field_text(source, row, "subject"),
            rubric=field_text(source, row, "rubric"),
            fills=fills,
            row=row.original,
        )
        questions.append(question)
    _note_unseen(source, questions)
    _note_ids_as_answers(source, uses, questions)
    note_damage(source, [(q.place, q.text, q.options or q.answers) for q in questions])
    return QuestionFile(
        name=str(source.path),
        questions=tuple(questions),
        uses=uses,
        placeholders=placeholders,
        decimal_comma=mark == ",",
        notes=tuple(dict.fromkeys(source.notes)),
    )


def _without_trimmings(source: Source, rows: Sequence[Row]) -> list[Row]:
    """Drop numbered rows that were never filled in, headings, and a last row of totals."""

    def is_blank(row: Row) -> bool:
        if "question" not in row.fields:
            return all(map(is_empty, row.cells.values()))
        return all(is_empty(row.fields.get(role)) for role in ("question", "options", "answer"))

    blank = {row.place for row in rows if is_blank(row)}
    if rows and not is_empty(rows[-1].fields.get("answer")):
        last = [str(rows[-1].fields.get(role) or "") for role in ("question", "id", "subject")]
        if next(filter(None, last), "").rstrip(":：").casefold() in _TOTALS:
            blank.add(rows[-1].place)
    if blank:
        first = next(row.place for row in rows if row.place in blank)
        more = f" and {len(blank) - 1:,} more" if len(blank) > 1 else ""
        source.note(f"passed over {first}{more}, without a question")
    return [row for row in rows if row.place not in blank]


def _without_idle_roles(source: Source, rows: Sequence[Row]) -> Sequence[Row]:
    """A chat is sent without a context, and a column called `tools` may be about saws."""
    idle = {"context", "input"} if all(map(is_chat, rows)) else set()
    has_schemas = any(holds_tools(row.fields.get("tools")) for row in rows)
    if not has_schemas and "tools" not in source.layout.columns:
        idle.add("tools")
    return [
        replace(
            row,
            roles={column: role for column, role in row.roles.items() if role not in idle},
            fields={role: cell for role, cell in row.fields.items() if role not in idle},
        )
        if idle & row.fields.keys()
        else row
        for row in rows
    ]


def _refuse_empty_columns(source: Source, rows: Sequence[Row], uses: Mapping[Column, str]) -> None:
    """Where a role's column is empty throughout, another column probably has that role."""
    unused = [column for column, use in uses.items() if use == UNUSED]
    has_options = not is_empty(rows[0].fields.get("options"))
    for role in ("question", "answer"):
        is_needed = role in rows[0].fields and (role == "question" or not source.layout.judged)
        if is_needed and all(is_empty(row.fields.get(role)) for row in rows):
            free = profiles_of(unused, [row.cells for row in rows])
            column = next(column for column, use in rows[0].roles.items() if use == role)
            raise source.refusal(
                rows[0].place,
                f"the {role} is empty, like all of the column {shown(column)}. Fill it in.",
                guesses=guess_columns(source, [role], free, has_options=has_options),
            )


def _note_unseen(source: Source, questions: Sequence[Question]) -> None:
    """Some columns have a role, and yet no effect under these settings."""
    if not source.layout.judged and any(each.rubric for each in questions):
        source.note(f"the rubrics count only with {source.option({'scorer': 'judge'})}")
    for each in questions:
        unlisted = (option not in each.text for option in each.options)
        if each.messages and not source.layout.has_prompt and any(unlisted):
            source.note("a chat is sent as it is. To show its options, use a prompt with {options}")
        if each.messages and each.messages[-1].role == "assistant":
            source.note("a chat ends with the assistant's message, which the model sees too")


def _note_ids_as_answers(
    source: Source, uses: Mapping[Column, str], questions: Sequence[Question]
) -> None:
    """Some files mean by `key` the answer, and others the row's id."""
    answers = ["".join(each.answers) for each in questions]
    are_like_ids = all(map(str.isdecimal, answers)) and len(set(answers)) == len(answers) > 2
    for column, use in uses.items():
        if are_like_ids and use == "answer" and name_key(column) in ("key", "reference"):
            source.note(
                f"the numbers in {shown(column)} are taken as the answers. If they are ids, "
                "call that column id"
            )


def _ids(source: Source, rows: Sequence[Row]) -> list[str]:
    ids = [field_text(source, row, "id") for row in rows]
    if not any(ids):
        return [str(number) for number in range(len(rows))]
    if all(re.fullmatch(r"\d+\.0", id_) for id_ in ids):  # as pandas writes whole numbers
        ids = [id_.removesuffix(".0") for id_ in ids]
    places: dict[str, str] = {}
    for row, id_ in zip(rows, ids, strict=True):
        if not id_ or id_ in places:
            problem = f"{places[id_]} has the id {shown(id_)} too" if id_ else "the id is empty"
            raise source.refusal(
                row.place, f"{problem}. Give each row its own.", source.mapping(id="")
            )
        places[id_] = row.place
    return ids
