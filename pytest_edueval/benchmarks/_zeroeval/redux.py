"""MMLU-Redux (Gema et al., 2024): MMLU questions on 30 subjects, with their labels checked."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from string import ascii_uppercase
from typing import Annotated, Any

from pydantic import Field, model_validator
from typing_extensions import Self

from pytest_edueval.benchmarks._prompts import Template, load_template
from pytest_edueval.benchmarks._zeroeval import prompts, published
from pytest_edueval.benchmarks._zeroeval.base import ZeroEvalTask
from pytest_edueval.benchmarks._zeroeval.files import Dataset, Row, Text, read_rows
from pytest_edueval.benchmarks._zeroeval.hub import Split
from pytest_edueval.core.items import Item
from pytest_edueval.scoring.json_replies import last_field
from pytest_edueval.scoring.letters import extract_letter


class _Question(Row):
    id: Text
    question: Text
    choices: Annotated[tuple[str, ...], Field(min_length=2, max_length=26)]
    correct_answer: str
    config: str | None = None

    @model_validator(mode="after")
    def _answer_is_a_choice(self) -> Self:
        if self.correct_answer not in self.choices:
            raise ValueError(
                f"correct_answer is {self.correct_answer[:60]!r}, which is not the text of a choice"
            )
        return self


class MMLURedux(ZeroEvalTask):
    """The answer is a letter, or else the text that was given in place of one."""

    name: str = "mmlu-redux"
    dataset = Dataset("mmlu-redux", 2778, (Split("yuchenlin/zero-eval", "mmlu-redux", "test"),))
    facets = ("subject",)

    @cached_property
    def template(self) -> Template:
        return load_template(self.prompt, prompts.MULTIPLE_CHOICE, required=["question", "options"])

    def load(self, task: str, data: Path | None) -> Iterator[Item]:
        shown = _repaired if self.protocol == "robust" else str
        for row in read_rows(self.dataset, _Question, data, self.revision):
            yield Item(
                id=row.id,
                question=shown(row.question),
                options=tuple(map(shown, row.choices)),
                target=ascii_uppercase[row.choices.index(row.correct_answer)],
                facets={"subject": row.config} if row.config else {},
            )

    def render(self, item: Item) -> str:
        options = (
            f"- ({a}) {text}" for a, text in zip(ascii_uppercase, item.options, strict=False)
        )
        return self.template.fill(question=item.question, options="\n".join(options))

    def read(self, text: str, item: Item, *, cut_off: bool) -> str | None:
        letters = ascii_uppercase[: len(item.options)]
        letter = extract_letter(
            text, letters, cut_off=cut_off, options=item.options, question=item.question
        )
        field = last_field(text, "answer", cut_off=cut_off)
        answer = field.text(latex=True).strip() if field else ""
        # A field that holds a letter, which the model then took back, is no answer.
        if letter is not None or answer in ("", "null", *letters):
            return letter
        return answer

    def find_published(self, text: str, model: str) -> dict[str, Any]:
        august = self.protocol == "published-2024-08"
        return published.find_answer(text, model, august=august, blank_is_none=True)

    def read_published(self, answer: Any, item: Item) -> str:
        text = published.stringify(answer)
        # Any mention of the right letter before a bracket counts, even in "(A) or (B)".
        if f"{item.target})" in text:
            return str(item.target)
        return text if text.strip() else repr(text)


def _repaired(text: str) -> str:
    """Upstream's copy is UTF-8 that was read as Latin-1, which garbles symbols such as →."""
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text
