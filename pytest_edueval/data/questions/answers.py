"""Each row's answers: as they are written, and as the whole file settles them."""

from collections.abc import Sequence
from string import ascii_uppercase as LETTERS

from pytest_edueval.data.questions.damage import SHEET_ERROR
from pytest_edueval.data.questions.decimals import (
    decimal_mark,
    refuse_ledger_signs,
    with_point,
    without_no_break_spaces,
)
from pytest_edueval.data.questions.keys import Keyed, right_options
from pytest_edueval.data.questions.options import Options
from pytest_edueval.data.questions.rows import Row, is_empty, text_of
from pytest_edueval.data.questions.source import Source


def written_answers(source: Source, row: Row) -> tuple[str, ...]:
    """The acceptable answers in a row. Only a row that is judged by a rubric may have none."""
    cell = row.fields.get("answer")
    if isinstance(cell, dict) and "text" in cell:  # as in SQuAD
        cell = cell["text"]
    cells = cell if isinstance(cell, list) else [cell]
    if row.edueval:
        cells = [part for c in cells for part in (c.values() if isinstance(c, dict) else [c])]
    if is_empty(row.fields.get("options")):
        cells = [without_no_break_spaces(c) if isinstance(c, str) else c for c in cells]
    answers = tuple(filter(None, (text_of(source, row.place, "answer", each) for each in cells)))
    layout = source.layout
    has_rubric = layout.judged and (layout.has_rubric or not is_empty(row.fields.get("rubric")))
    if not answers and not (has_rubric and is_empty(row.fields.get("options"))):
        raise source.error(row.place, "the answer is empty. Fill it in, or remove the row.")
    return ("\n".join(answers),) if row.edueval and answers else answers


def settled_answers(
    source: Source,
    rows: Sequence[Row],
    written: Sequence[tuple[str, ...]],
    options: Sequence[Options],
) -> tuple[list[tuple[str, ...]], str]:
    """Each row's letter or its answers with decimal points; and the file's own decimal mark."""
    choices = {
        n: _keyed(source, row, written[n], options[n])
        for n, row in enumerate(rows)
        if options[n].texts
    }
    free = [(row.place, a) for n, row in enumerate(rows) if n not in choices for a in written[n]]
    for place, answer in free:
        if SHEET_ERROR.fullmatch(answer):
            raise source.error(place, f"the answer is the error {answer}. Correct the formula.")
    refuse_ledger_signs(source, free)
    mark = decimal_mark(source, free)
    answers = [tuple(with_point(source, a, mark) for a in each) for each in written]
    for n, right in zip(choices, right_options(source, [*choices.values()]), strict=True):
        answers[n] = (LETTERS[right],)
    return answers, mark


def _keyed(source: Source, row: Row, answers: Sequence[str], options: Options) -> Keyed:
    if len(answers) != 1:
        raise source.error(
            row.place,
            f"there are {len(answers)} answers, but a question has one right option. Reword it.",
        )
    return Keyed(row.place, answers[0], options)
