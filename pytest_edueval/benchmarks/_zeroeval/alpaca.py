"""AlpacaEval (Li et al., 2023): replies to 805 instructions, for that project's own judge."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import Field

from pytest_edueval.benchmarks._data import Revision, refuse_local_revision
from pytest_edueval.benchmarks._prompts import Template, load_template
from pytest_edueval.benchmarks._zeroeval.files import Dataset, Row, Text, read_rows, subset_sizes
from pytest_edueval.benchmarks._zeroeval.hub import Split
from pytest_edueval.core.benchmark import Benchmark, Task
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.metrics import Metric
from pytest_edueval.core.model import Model

REPLY_LENGTH = Metric("reply_length", high=None, detail=True)
_DATASET = Dataset("alpaca-eval", 805, (Split("tatsu-lab/alpaca_eval", "alpaca_eval", "eval"),))


def instruction_id(instruction: str) -> str:
    """AlpacaEval has no ids, and matches replies to instructions by their text."""
    return f"alpaca-{fingerprint(instruction)[:10]}"


class _Instruction(Row):
    id: Text | None = None
    instruction: Text
    dataset: str | None = None


class AlpacaEval(Benchmark):
    """The answer is the reply, which is neither right nor wrong."""

    name: str = "alpaca-eval"
    metrics = (REPLY_LENGTH,)
    facets = ("dataset",)

    prompt: Path | None = None
    max_tokens: Annotated[int, Field(ge=1)] = 4096
    revision: Revision = None

    item_files = frozenset({"revision"})

    @cached_property
    def template(self) -> Template:
        return load_template(self.prompt, "{question}", required=["question"])

    def declare_tasks(self, data: Path | None) -> Sequence[Task]:
        _ = self.template  # a bad file is to be refused before any model loads
        refuse_local_revision(self.name, self.revision, data)
        size = subset_sizes(data).get(_DATASET.name, _DATASET.size)
        return [Task(self.name, size=size, needs=("generate",))]

    def data_source(self, data: Path | None) -> str | None:
        return _DATASET.source(self.revision, data)

    def load(self, task: str, data: Path | None) -> Iterator[Item]:
        for row in read_rows(_DATASET, _Instruction, data, self.revision):
            yield Item(
                id=row.id or instruction_id(row.instruction),
                question=row.instruction,
                facets={"dataset": row.dataset} if row.dataset else {},
            )

    async def solve(self, item: Item, model: Model) -> Attempt:
        reply = await model.chat(self.template.fill(question=item.question))
        return Attempt(reply.text or None)
