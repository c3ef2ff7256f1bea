"""What ZeroEval's five scored tasks share: one user message, and a reply in JSON."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from pytest_edueval.benchmarks._data import Revision, refuse_local_revision
from pytest_edueval.benchmarks._prompts import Template, load_template
from pytest_edueval.benchmarks._zeroeval import prompts, published
from pytest_edueval.benchmarks._zeroeval.files import Dataset, subset_sizes
from pytest_edueval.core.benchmark import Benchmark, Task
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.metrics import ACCURACY, Average, Metric
from pytest_edueval.core.model import Model
from pytest_edueval.core.outline import Family
from pytest_edueval.scoring.json_replies import last_field
from pytest_edueval.scoring.reading import READER_VERSION
from pytest_edueval.scoring.statements import without_new_question, without_reasoning

REASONING_LENGTH = Metric("reasoning_length", high=None, optional=True, detail=True)
_FAMILY = Family("zeroeval", ("gsm", "mmlu-redux", "zebra-grid", "crux", "math-l5"))
_AVERAGED = ("gsm", "mmlu-redux", "zebra-grid/easy", "crux")


class ZeroEvalTask(Benchmark):
    """Each protocol gives answers and targets in a form that `==` compares by its rules."""

    family = _FAMILY
    metrics: ClassVar[Sequence[Metric]] = (ACCURACY, REASONING_LENGTH)
    dataset: ClassVar[Dataset]
    answer_key: ClassVar[str] = "answer"

    protocol: Literal["robust", "published", "published-2024-08"] = "robust"
    prompt: Path | None = None
    max_tokens: Annotated[int, Field(ge=1)] = 4096
    revision: Revision = None

    item_files = frozenset({"revision"})

    @cached_property
    def template(self) -> Template:
        return load_template(self.prompt, prompts.OPEN, required=["question"])

    def render(self, item: Item) -> str:
        """The message that asks for an item."""
        return self.template.fill(question=item.question)

    def read(self, text: str, item: Item, *, cut_off: bool) -> Any:
        """The answer in a reply, by the robust rules."""
        raise NotImplementedError

    def find_published(self, text: str, model: str) -> dict[str, Any]:
        """The fields of a reply, by upstream's rules. Without `answer_key` it has no answer."""
        return published.find_answer(text, model, august=self.protocol == "published-2024-08")

    def read_published(self, answer: Any, item: Item) -> Any:
        """The value of that field, by upstream's rules."""
        raise NotImplementedError

    def declare_tasks(self, data: Path | None) -> Sequence[Task]:
        _ = self.template  # a bad file is to be refused before any model loads
        refuse_local_revision(self.name, self.revision, data)
        size = subset_sizes(data).get(self.dataset.name, self.dataset.size)
        return [Task(self.name, size=size, needs=("generate",))]

    def data_source(self, data: Path | None) -> str | None:
        return self.dataset.source(self.revision, data)

    def reader_version(self) -> int:
        return READER_VERSION if self.protocol == "robust" else 1

    def declare_averages(self) -> Sequence[Average]:
        return [Average(_FAMILY.name, tuple((scope, ACCURACY.name) for scope in _AVERAGED))]

    async def solve(self, item: Item, model: Model) -> Attempt:
        reply = await model.chat(self.render(item))
        if self.protocol == "robust":
            whole = without_reasoning(reply.text)
            text = without_new_question(whole, self.answer_key)
            answer = self.read(text, item, cut_off=reply.cut_off and text == whole)
            reasoning = last_field(text, "reasoning")
            length = len(reasoning.text(latex=True)) if reasoning else 0
        else:
            fields = self.find_published(published.whole_reply(reply), model.name)
            answered = self.answer_key in fields
            answer = self.read_published(fields[self.answer_key], item) if answered else None
            length = published.reasoning_length(fields)
        return Attempt(answer, details={REASONING_LENGTH.name: length})
