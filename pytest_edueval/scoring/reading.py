"""The one order in which every reply is read. docs/scoring.md states it for users."""

import re
from collections.abc import Sequence
from typing import ClassVar, Generic, TypeVar

from pytest_edueval.scoring.json_replies import is_unfinished
from pytest_edueval.scoring.normalising import tokens
from pytest_edueval.scoring.statements import (
    LONGEST_PHRASE,
    SENTENCE_END,
    Statement,
    json_statement,
    new_question,
    retraction_in,
    statement_at,
    statements_in,
    without_new_question,
    without_reasoning,
)
from pytest_edueval.scoring.vocabulary import HESITATION

READER_VERSION = 2
"""Raise it when a change here can change a verdict. Runs then say that a baseline's was older."""

Answer = TypeVar("Answer")
Candidates = Sequence[Answer | None]
"""The answers that some text offers. None stands for one that is unusable, such as a hedge."""


class Reader(Generic[Answer]):
    """Knows what one kind of answer looks like. `read_answer` decides where it is to look."""

    cue: ClassVar[re.Pattern[str] | None] = None
    """Words that announce this kind of answer, beside those that announce any."""

    def stated(self, statement: Statement) -> Candidates[Answer]:
        """The candidates in a statement that starts with an answer, and none in any other."""
        raise NotImplementedError

    def opening(self, text: str, *, cut_off: bool) -> Candidates[Answer]:
        """The answer with which a reply starts, as it may after a prompt that ends in a label."""
        raise NotImplementedError

    def prose(self, text: str) -> Candidates[Answer]:
        """The candidates in a text that states no answer."""
        raise NotImplementedError


def read_answer(
    reply: str, reader: Reader[Answer], *, cut_off: bool = False, question: str = ""
) -> Answer | None:
    """The answer that a reply gives, or None. No key is ever looked at."""
    whole = without_reasoning(reply).replace("\r\n", "\n").strip(" \t")
    text = _own_part(whole, reader, question)
    # A model that went on to another question had finished with this one.
    cut_off = cut_off and text == whole
    if statement := _last_in_asked_form(text, reader, cut_off):
        return _only(_from_statement(statement, text, reader, cut_off))
    if cut_off:
        text = text.lstrip()
        is_draft = retraction_in(text) or HESITATION.intersection(tokens(text))
        return None if is_draft else _only(reader.opening(text, cut_off=True))
    return _only(_from_prose(text.strip(), reader))


def _only(candidates: Candidates[Answer]) -> Answer | None:
    """The one answer on which all candidates agree."""
    if candidates and all(each == candidates[0] for each in candidates):
        return candidates[-1]
    return None


def _own_part(text: str, reader: Reader[Answer], question: str) -> str:
    """The text without a question of the model's own, and all that follows it."""
    text = without_new_question(text)
    heading = new_question(text, 1)
    if heading is None:
        return text
    # Nothing was stated before this heading. It is a new question only if it follows an answer,
    # and does not just repeat the question that was asked.
    before = text[: heading.start()].strip()
    posed = set(tokens(text[heading.end() :][:LONGEST_PHRASE].strip().partition("\n")[0]))
    is_repeat = posed <= set(tokens(question))
    is_introduction = before.endswith((":", "：", "!")) or "\n\n" in before
    if is_repeat or is_introduction or _only(_from_prose(before, reader)) is None:
        return text
    return before


def _last_in_asked_form(text: str, reader: Reader[Answer], cut_off: bool) -> Statement | None:
    """The last `answer` field of a JSON object, or else the last `Answer:`."""
    if field := json_statement(text, cut_off=cut_off):
        return field
    labelled = [each for each in statements_in(text, reader.cue) if each.form == "label"]
    return labelled[-1] if labelled else None


def _from_statement(
    statement: Statement, text: str, reader: Reader[Answer], cut_off: bool
) -> Candidates[Answer]:
    rest = text[statement.start :]
    if cut_off and (not statement.is_complete or retraction_in(rest)):
        return []
    candidates = reader.stated(statement)
    if not candidates and statement.form == "json":
        candidates = _from_prose(statement.text, reader) or [None]
    if candidates:
        return _unless_retracted(candidates, rest, reader)
    if cut_off:
        return []
    # The label opens a sentence, or the whole working, and not a bare answer.
    paragraph = statement.text.partition("\n\n")[0].strip()
    if announced := _announced(rest, reader):
        return announced
    if SENTENCE_END.search(paragraph.rstrip("。")) or paragraph.endswith((":", "：")):
        return _from_prose(rest.strip(), reader)
    return _unless_retracted(reader.prose(paragraph), rest, reader)


def _from_prose(text: str, reader: Reader[Answer]) -> Candidates[Answer]:
    if announced := _announced(text, reader):
        return announced
    if is_unfinished(text):
        return []  # JSON that never closes is a reply that lost its way
    if opening := reader.opening(text, cut_off=False):
        return _unless_retracted(opening, text, reader)
    return reader.prose(text)


def _announced(text: str, reader: Reader[Answer]) -> Candidates[Answer]:
    """What is boxed, or follows words such as "the answer is", since the last retraction."""
    found: list[Answer | None] = []
    start = 0
    for statement in statements_in(text, reader.cue):
        candidates = reader.stated(statement)
        if not candidates and statement.form == "box":
            candidates = reader.prose(statement.line) or [None]
        if not candidates:
            continue
        if retraction_in(text[start : statement.start]):
            found.clear()
        found.extend(candidates)
        start = statement.start
    return _unless_retracted(found, text[start:], reader) if found else []


def _unless_retracted(
    candidates: Candidates[Answer], rest: str, reader: Reader[Answer]
) -> Candidates[Answer]:
    """`rest` is the reply from the candidates on, in which the model may take them back."""
    retraction = retraction_in(rest)
    if retraction is None:
        return candidates
    afterword = rest[retraction.end :].strip()
    if retraction.is_firm:
        statement = statement_at(afterword, 0, "prose")
        if statement and (corrected := reader.stated(statement)):
            return _unless_retracted(corrected, afterword, reader)
        return _announced(afterword, reader) or reader.prose(afterword) or [None]
    # After a mere doubt, the answer stands unless another one is offered.
    return _announced(afterword, reader) or [*candidates, *reader.prose(afterword)]
