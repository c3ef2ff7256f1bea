"""GSM8K (Cobbe et al., 2021) and the hardest level of MATH (Hendrycks et al., 2021)."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import AfterValidator, AliasChoices, Field

from pytest_edueval.benchmarks._zeroeval import published
from pytest_edueval.benchmarks._zeroeval.base import ZeroEvalTask
from pytest_edueval.benchmarks._zeroeval.files import Dataset, Row, Text, read_rows
from pytest_edueval.benchmarks._zeroeval.hub import Split
from pytest_edueval.core.items import Item
from pytest_edueval.scoring.json_replies import last_field
from pytest_edueval.scoring.numbers import extract_number, parse_number
from pytest_edueval.scoring.numerals import Number

# These problems ask for every solution, and the data lists one: by id and listed answer.
_ALL_SOLUTIONS = {("378", 10879): {10879, -10879}, ("698", 2): {2, -1}}


def _gold(answer: str) -> Number | None:
    """GSM8K's answers follow a `#`. The base in `221_3` is one that the problem has set."""
    return parse_number(re.sub(r"_\{?\d+\}?$", "", answer.rpartition("#")[2].strip()))


def _check_gold(answer: str) -> str:
    if _gold(answer) is None:
        raise ValueError(f"{answer[:60]!r} is not a number")
    return answer


def _has_all_solutions(answer: str, item: Item) -> bool:
    solutions = _ALL_SOLUTIONS.get((item.id, item.target))
    parts = re.split(",? and |,? or |,", answer, maxsplit=2)
    return solutions is not None and set(map(extract_number, parts)) == solutions


class _Problem(Row):
    id: Text
    question: Text = Field(validation_alias=AliasChoices("question", "problem"))
    answer: Annotated[str, AfterValidator(_check_gold)]


class _Arithmetic(ZeroEvalTask):
    """The answer is a number, or else the text that was given in place of one."""

    def load(self, task: str, data: Path | None) -> Iterator[Item]:
        for row in read_rows(self.dataset, _Problem, data, self.revision):
            target = _gold(row.answer)
            if self.protocol != "robust":
                target = published.first_number(row.answer.rpartition("#")[2])
            yield Item(id=row.id, question=row.question, target=target)

    def read(self, text: str, item: Item, *, cut_off: bool) -> Number | str | None:
        number = extract_number(text, cut_off=cut_off, question=item.question)
        field = last_field(text, "answer", cut_off=cut_off)
        answer = field.text(latex=True).strip() if field else ""
        if _has_all_solutions(answer, item):
            return cast(Number, item.target)
        if number is not None or answer in ("", "null"):
            return number
        # A field that holds a number, which the model then took back, is no answer.
        return answer if extract_number(answer) is None else None

    def read_published(self, answer: Any, item: Item) -> Number | str:
        text = published.stringify(answer)
        number = published.first_number(text)
        # Upstream counts a blank answer as wrong, and not as none.
        return (text.strip() or json.dumps(text)) if number is None else number


class GSM(_Arithmetic):
    """Grade-school word problems."""

    name: str = "gsm"
    dataset = Dataset("gsm", 1319, (Split("yuchenlin/zero-eval", "gsm", "test"),))


class MathL5(_Arithmetic):
    """Competition problems of level 5 whose answers are integers."""

    name: str = "math-l5"
    dataset = Dataset(
        "math-l5", 721, (Split("AI-MO/aimo-validation-math-level-5", "default", "train"),)
    )
