"""CRUXEval (Gu et al., 2024): predicting what a short Python function returns."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from pytest_edueval.benchmarks._zeroeval import published
from pytest_edueval.benchmarks._zeroeval.base import ZeroEvalTask
from pytest_edueval.benchmarks._zeroeval.files import Dataset, Row, Text, read_rows
from pytest_edueval.benchmarks._zeroeval.hub import Split
from pytest_edueval.core.items import Item
from pytest_edueval.scoring.json_replies import Field, last_field
from pytest_edueval.scoring.literals import canonical_literal, unescaped
from pytest_edueval.scoring.statements import statements_in

_ASSERTION = re.compile(r"(?s)\s{0,8}(?:assert )?f\(.*\) ?== ?(.*)")
_CODE = re.compile(r"(?s)\s{0,8}(?:```(?:python)?\n?(.*?)\n?```|`([^`]*)`)\.?\s{0,8}")


def _check_gold(answer: str) -> str:
    if canonical_literal(answer) is None:
        raise ValueError(f"{answer[:60]!r} is not a Python literal. A string needs its quotes")
    return answer


class _Call(Row):
    id: Text
    question: Text
    answer: Annotated[str, AfterValidator(_check_gold)]


class CRUX(ZeroEvalTask):
    """The answer is a literal's source. One that means the target is spelt as the target is."""

    name: str = "crux"
    dataset = Dataset("crux", 800, (Split("flydust/zero-eval", "crux", "test"),))

    def load(self, task: str, data: Path | None) -> Iterator[Item]:
        for row in read_rows(self.dataset, _Call, data, self.revision):
            target = row.answer if self.protocol == "robust" else _unquoted(row.answer)
            yield Item(id=row.id, question=row.question, target=target)

    def read(self, text: str, item: Item, *, cut_off: bool) -> str | None:
        field = last_field(text, "answer", cut_off=cut_off) or _stated(text, cut_off)
        if field is None:
            return None
        target = canonical_literal(item.target) or ""
        readings = [each for each in _readings(field, target.startswith(("'", '"'))) if each]
        return item.target if target in readings else next(iter(readings), field.text())

    def read_published(self, answer: Any, item: Item) -> str:
        text = published.stringify(answer)
        if self.protocol == "published":
            return _unquoted(text.replace("\n", "\\n"))
        return _unquoted(text) if text.strip("'\"") else '"" (never right in August 2024)'


def _unquoted(text: str) -> str:
    """Upstream strips every outer quote. A blank gets new ones, to count as an answer."""
    bare = text.strip("'\"")
    return bare if bare.strip() else json.dumps(bare)


def _readings(field: Field, wants_string: bool) -> Iterator[str | None]:
    """What a field may mean, likeliest first. Models mix JSON's quoting with Python's."""
    decoded = field.text()
    for text in dict.fromkeys((decoded, field.raw, decoded.replace("\\'", "'"))):
        yield canonical_literal(text)
    if not field.quoted and len(decoded) > 1 and decoded[0] == decoded[-1] == "'":
        yield canonical_literal(decoded[1:-1])  # they stand in for the JSON string's quotes
    if wrapped := _CODE.fullmatch(decoded) or _ASSERTION.fullmatch(decoded):
        yield canonical_literal(wrapped[wrapped.lastindex or 0])
    if wants_string:
        # The JSON string's own quotes, or quotes around text that was not escaped for them.
        for text in dict.fromkeys((decoded, field.raw)):
            yield from (repr(text), unescaped(text))
            if len(bare := text.strip()) > 1 and {bare[0], bare[-1]} <= {"'", '"'}:
                yield from (repr(bare[1:-1]), unescaped(bare[1:-1]))


def _stated(text: str, cut_off: bool) -> Field | None:
    """A literal that a reply without JSON gives as its answer, or that is all of the reply."""
    lines = [] if cut_off else [text, *reversed(text[-4000:].split("\n"))]
    completed = (line for line in lines if line is text or _ASSERTION.fullmatch(line))
    statements = [each for each in statements_in(text) if each.form == "label" or not cut_off]
    stated = [each.sentence for each in statements[-1:] if each.is_complete or not cut_off]
    for phrase in (*stated, *completed):
        field = Field(phrase.strip().rstrip(".").strip("*$"), quoted=False, end=0)
        if any(_readings(field, wants_string=False)):
            return field
    return None
