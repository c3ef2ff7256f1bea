"""Accounting for every column, so that no part of a question is dropped unseen.

A column that probably belongs in the prompt is refused. Any other that is not used is noted.
"""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase as LETTERS

from pytest_edueval.data.questions.chats import is_chat
from pytest_edueval.data.questions.columns import Column, position_of
from pytest_edueval.data.questions.lists import parse_list
from pytest_edueval.data.questions.profiles import (
    SAMPLE_ROWS,
    Profile,
    numbered_series,
    profiles_of,
)
from pytest_edueval.data.questions.remedies import Remedy
from pytest_edueval.data.questions.roles import is_name_for
from pytest_edueval.data.questions.rows import Broken, Cell, Row, is_empty, shown
from pytest_edueval.data.questions.source import Source

UNUSED, IGNORED = "unused", "ignored"

# Words in the name of a column that holds what a question is asked about.
_MATERIAL = frozenset(
    """
    article body claim dialog dialogue excerpt hypothesis narrative paragraph passage premise
    sentence statement stimulus story table vignette
    """.split()  # noqa: SIM905
)
# After the answer, these as often name the evidence for it.
_MAYBE_MATERIAL = frozenset(
    "background code context conversation ctx history input scenario setup situation text".split()  # noqa: SIM905
)
# Before the question, these still name something that only stands beside it.
_CAPTIONS = frozenset({"description", "goal", "name", "original", "purpose", "question", "summary"})
# A column of such a name may give the answer away, so no note offers to show it.
_TELLING = frozenset({"analyze", "answer", "correct", "label", "score", "target"})


def column_uses(source: Source, rows: Sequence[Row]) -> dict[Column, str]:
    """Each column's role, or else `prompt`, `ignored` or `unused`, in the order of the file."""
    columns = list({column: None for row in rows for column in row.cells})
    roles = {column: role for row in rows for column, role in row.roles.items()}
    in_prompt = source.layout.named_in_prompt(columns).values()
    positions = (position_of(columns, wanted) for wanted in source.layout.ignore)
    ignored = {columns[position] for position in positions if position is not None}
    dropped_roles = [role for role, wanted in source.layout.columns.items() if not wanted]
    uses = {}
    for column in columns:
        if column in roles:
            uses[column] = roles[column]
        elif column in in_prompt:
            uses[column] = "prompt"
        elif column in ignored or any(is_name_for(role, column) for role in dropped_roles):
            uses[column] = IGNORED
        elif isinstance(column, str) or _is_filled(column, rows):
            uses[column] = UNUSED
    return uses


def check_unused(source: Source, rows: Sequence[Row], uses: Mapping[Column, str]) -> None:
    """Refuse the unused columns that are probably options or material, and note the others."""
    unused = [column for column, use in uses.items() if use == UNUSED and _is_filled(column, rows)]
    sample = rows[:SAMPLE_ROWS]
    profiles = profiles_of(unused, [row.cells for row in sample])
    suspects = [p for p in profiles if isinstance(p.column, str) and not p.is_commentary]
    if not any(map(_has_options, sample)):
        _refuse_options(source, sample, [p for p in suspects if not p.name_words & _MATERIAL])
    material = [each.column for each in suspects if _is_material(each, sample, uses)]
    if material and not any(map(is_chat, sample)):
        raise source.refusal(
            "",
            f"{_the_columns(material)} may be a part of the question, which the model would not "
            "see. A prompt file can name any column.",
            _showing(source, uses, material),
            source.ignoring(material),
        )
    if unused:
        _note_unused(source, rows, uses, profiles)
    subjects = [column for column, use in uses.items() if use == "subject"]
    for subject in profiles_of(subjects, [row.cells for row in sample]):
        if subject.has_sentences and "subject" not in source.layout.columns:
            source.note(
                f"the sentences in {shown(subject.column)} are taken as subjects, which the model "
                f"does not see. If they are not: {source.option(source.mapping(subject=''))}"
            )


def _has_options(row: Row) -> bool:
    lists_them = re.search(r"(?<![A-Za-z])B[.):．、]", str(row.fields.get("question")))
    return bool(lists_them) or not is_empty(row.fields.get("options"))


def _refuse_options(source: Source, rows: Sequence[Row], suspects: Sequence[Profile]) -> None:
    """Options are a series of columns, or one of lists, from which every answer picks."""
    candidates: list[Column | list[Column]] = [*numbered_series(each.column for each in suspects)]
    candidates += [each.column for each in suspects if each.is_flat]
    for wanted in candidates:
        is_series = isinstance(wanted, list)
        columns = wanted if isinstance(wanted, list) else [wanted]
        offered = ([row.cells.get(each) for each in columns] for row in rows)
        if all(
            _picks_from(
                row.fields.get("answer"), cells if is_series else cells[0], by_text=is_series
            )
            for row, cells in zip(rows, offered, strict=True)
        ):
            raise source.refusal(
                "",
                f"{_the_columns(columns)} may hold the options, and the model would not see them. "
                "Call them A, B, C, or options.",
                source.mapping(options=wanted),
                source.ignoring(columns),
            )


def _picks_from(answer: Cell, options: Cell, *, by_text: bool) -> bool:
    """Without `by_text` it must be a letter or a position, as a list may be other spellings."""
    if isinstance(options, str) and isinstance(answer, str) and answer.isalpha():
        options = parse_list(options) or re.split(r"[|;\n]", options)
    if not isinstance(options, list) or len(options) < 2 or not isinstance(answer, str):
        return False
    marks = [*map(str, range(len(options) + 1)), *LETTERS[: len(options)]]
    bare = answer.strip("(). ").upper().removesuffix(".0")
    return bare in marks or (by_text and answer in options)


def _is_material(profile: Profile, rows: Sequence[Row], uses: Mapping[Column, str]) -> bool:
    """Whether the column's name, its place or the questions say that they are about it."""
    questions = [str(row.fields.get("question") or "").strip() for row in rows]
    pairs = [
        (question, str(cell).strip())
        for question, cell in zip(questions, profile.cells, strict=True)
        if not is_empty(cell) and not isinstance(cell, Broken)
    ]
    if all(_repeats(question, text) for question, text in pairs):
        return False
    order = [use if use in ("question", "answer") else column for column, use in uses.items()]
    parts = [each for each in order if each in (profile.column, "question", "answer")]
    has_prose = profile.has_sentences or profile.words >= 5
    if parts[-1] == profile.column:
        is_named = bool(profile.name_words & _MATERIAL) and has_prose
    elif profile.name_words & _MATERIAL:
        is_named = profile.words >= 2
    else:
        is_named = bool(profile.name_words & _MAYBE_MATERIAL) and has_prose
    tells_rows_apart = profile.words >= 2 and len({text for _, text in pairs}) > 1
    if is_named or (tells_rows_apart and _questions_are_alike(rows)):
        return True
    leads_in = parts[:2] == [profile.column, "question"] and not profile.name_words & _CAPTIONS
    return profile.has_sentences and (leads_in or _has_the_numbers(profile, rows))


def _has_the_numbers(profile: Profile, rows: Sequence[Row]) -> bool:
    """Whether most answers are numbers, and only this column has others to work them out from."""

    def numbers(cell: Cell) -> set[str]:
        return set(re.findall(r"\d+", str(cell or "")))

    count = 0
    for row, cell in zip(rows, profile.cells, strict=True):
        asked = numbers(row.fields.get("question")) | numbers(row.fields.get("context"))
        answer = numbers(str(row.fields.get("answer")).removesuffix(".0"))
        if answer and not asked and numbers(cell) and not answer <= numbers(cell):
            count += 1
    return 2 * count > len(rows)


def _questions_are_alike(rows: Sequence[Row]) -> bool:
    """One question cannot have several answers, unless something else tells the rows apart."""
    asked = [
        str([row.fields.get(role) for role in ("question", "context", "options")]) for row in rows
    ]
    answered = {
        (each, str(row.fields.get("answer"))) for each, row in zip(asked, rows, strict=True)
    }
    return len(answered) >= 2 * len(set(asked))


def _repeats(question: str, text: str) -> bool:
    """Whether a cell is a piece of the question, or the question inside some tool's prompt."""
    return text in question or (len(re.findall(r"\w+", question)) > 2 and question in text)


def _showing(source: Source, uses: Mapping[Column, str], columns: Sequence[Column]) -> Remedy:
    """The remedy that shows these columns, before or after the question as the file has them."""
    order = list(uses)
    question = [column for column in order if uses[column] in ("question", "input")]
    if not question:
        return source.mapping(context=list(columns))
    after = [each for each in columns if order.index(each) > order.index(question[0])]
    before = [
        each for each in order if uses[each] == "context" or each in set(columns) - set(after)
    ]
    roles: dict[str, Column | list[Column]] = {}
    if len(after) < len(columns):
        roles["context"] = before if len(before) > 1 else before[0]
    if after:
        roles["question"] = [*question, *after]
    return source.mapping(**roles)


def _note_unused(
    source: Source, rows: Sequence[Row], uses: Mapping[Column, str], unused: Sequence[Profile]
) -> None:
    """The note offers to show the column that is likeliest to matter."""
    columns = [each.column for each in unused]
    ignoring = source.option(source.ignoring(columns))
    ways = [f"ignore {'them' if columns[1:] else 'it'} with {ignoring}"]
    showable = [
        each
        for each in unused
        if not each.is_commentary
        and not each.name_words & _TELLING
        and not any(isinstance(row.cells.get(each.column), Broken) for row in rows)
    ]
    if showable and source.layout.prompt_has_question and not any(map(is_chat, rows)):
        longest = max(showable, key=lambda each: each.words).column
        context = [*(column for column, use in uses.items() if use == "context"), longest]
        showing = source.mapping(context=context if context[1:] else longest)
        ways.insert(0, f"show {shown(longest)} with {source.option(showing)}")
    source.note(f"the model does not see {_the_columns(columns)}. You can {' or '.join(ways)}")


def _is_filled(column: Column, rows: Sequence[Row]) -> bool:
    return not all(is_empty(row.cells.get(column)) for row in rows)


def _the_columns(columns: Sequence[Column]) -> str:
    return f"the column{'s' if len(columns) > 1 else ''} {', '.join(map(shown, columns))}"
