"""The text of a question, and of the columns that a prompt names."""

from collections.abc import Mapping, Sequence

from pytest_edueval.core.messages import Message
from pytest_edueval.data.questions.columns import Column
from pytest_edueval.data.questions.rows import Row, field_text, prompt_text, shown
from pytest_edueval.data.questions.source import Source


def question_text(source: Source, row: Row, fills: Mapping[str, str]) -> str:
    """The context and the question or, where a prompt makes the question, what it is made of."""
    if "question" in row.fields:
        parts = [_part(source, row, "context"), _own_text(source, row)]
    else:
        parts = ["\n\n".join(filter(None, fills.values()))]
    if not parts[-1]:
        raise source.error(row.place, "the question is empty. Fill it in, or remove the row.")
    return "\n\n".join(filter(None, parts))


def _own_text(source: Source, row: Row) -> str:
    """The question without its context."""
    has_several_columns = isinstance(source.layout.columns.get("question"), list)
    text = (_part if has_several_columns else field_text)(source, row, "question")
    return "\n\n".join(filter(None, [text, field_text(source, row, "input")])) if text else ""


def _part(source: Source, row: Row, role: str) -> str:
    """The text of all the columns that have a role."""
    field = row.fields.get(role)
    has_several_columns = list(row.roles.values()).count(role) > 1
    cells = field if has_several_columns and isinstance(field, list) else [field]
    return "\n\n".join(filter(None, (prompt_text(source, row.place, role, c) for c in cells)))


def placeholder_fills(
    source: Source, row: Row, placeholders: Mapping[str, Column], *, is_chat: bool
) -> dict[str, str]:
    """The text for each placeholder that names a column."""
    fills = {
        name: prompt_text(source, row.place, f"column {shown(column)}", row.cells.get(column))
        for name, column in placeholders.items()
    }
    # A prompt that places the context itself is not to get it again within the question.
    contexts = {column for column, role in row.roles.items() if role == "context"}
    places_context = bool(contexts) and contexts <= set(placeholders.values())
    if places_context and "question" in row.fields and not is_chat:
        fills["question"] = _own_text(source, row)
    return fills


def transcript(messages: Sequence[Message]) -> str:
    """A chat as one text, for a judge and for a reader of the results."""
    if len(messages) == 1:
        return messages[0].content
    return "\n\n".join(f"{message.role}: {message.content}" for message in messages)


def check_prompt(
    source: Source, uses: Mapping[Column, str], placeholders: Mapping[str, Column]
) -> None:
    """A prompt that names columns in place of `{question}` must not lose a part of it."""
    for column, use in uses.items():
        is_named = column in placeholders.values()
        if is_named and use == "answer":
            source.note(f"the prompt shows the model the answer, in the column {shown(column)}")
        is_part = use in ("question", "context", "input")
        if is_part and placeholders and not is_named and not source.layout.prompt_has_question:
            raise source.refusal(
                "",
                f"the prompt has no {{question}}, so the model would not see the column "
                f"{shown(column)}. Add it to the prompt.",
                source.ignoring([column]),
            )
