"""MMLU under each of its four protocols."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from pytest_edueval.benchmarks._data import Revision, listed_sizes, refuse_local_revision, source_of
from pytest_edueval.benchmarks._mmlu import files
from pytest_edueval.benchmarks._mmlu.files import LETTERS, Row
from pytest_edueval.benchmarks._mmlu.prompts import chat_prompt, fits_hendrycks, plain_prompt
from pytest_edueval.benchmarks._mmlu.subjects import EXAMPLES_PER_SUBJECT, SUBJECTS
from pytest_edueval.core.benchmark import GENERATION_SETTINGS, Benchmark, Task
from pytest_edueval.core.capabilities import Capability
from pytest_edueval.core.errors import DataError
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.model import FewShot, Model
from pytest_edueval.scoring.letters import extract_letter
from pytest_edueval.scoring.reading import READER_VERSION

_OPTIONS = tuple(f" {letter}" for letter in LETTERS)


class MMLU(Benchmark):
    """Four-option questions on 57 subjects, with up to five examples from the same subject."""

    name: str = "mmlu"
    numbered = True

    shots: Annotated[int, Field(ge=0, le=EXAMPLES_PER_SUBJECT)] = EXAMPLES_PER_SUBJECT
    protocol: Literal["harness", "hendrycks", "lemonade", "chat"] = "harness"
    max_tokens: Annotated[int, Field(ge=1)] = 1024
    revision: Revision = None

    item_files = frozenset({"revision"})

    def idle_settings(self) -> frozenset[str]:
        return frozenset() if self.protocol == "chat" else GENERATION_SETTINGS

    def reader_version(self) -> int:
        return READER_VERSION if self.protocol == "chat" else 1

    def declare_tasks(self, data: Path | None) -> Sequence[Task]:
        refuse_local_revision(self.name, self.revision, data)
        need: Capability = "generate" if self.protocol in ("chat", "lemonade") else "score_options"
        tasks = [replace(SUBJECTS[name], needs=(need,)) for name in sorted(SUBJECTS)]
        folder = files.find_local(data) if data else None
        columns = ("subject", "test_rows")
        sizes = listed_sizes(folder / "subjects.csv", columns, SUBJECTS) if folder else {}
        return [replace(task, size=sizes.get(task.name, 0)) for task in tasks] if sizes else tasks

    def data_source(self, data: Path | None) -> str | None:
        return source_of("mmlu", self.revision, data)

    def load(self, task: str, data: Path | None) -> Iterator[Item]:
        folder = files.locate(data, self.revision)
        is_local = data is not None
        solved = files.read_rows(folder, task, "dev", check=is_local) if self.shots else []
        examples = tuple(solved[: self.shots])
        if len(examples) < self.shots:
            raise DataError(
                f"{folder / 'dev' / task}_dev.csv has {len(examples)} examples, "
                f"but {self.name}.shots is {self.shots}."
            )
        if self.protocol == "harness":
            # As its prompts show them, so that a log of those prompts has the same fingerprint.
            examples = tuple(row._replace(question=row.question.strip()) for row in examples)
        meta = {"examples": examples}
        for number, row in enumerate(files.read_rows(folder, task, "test", check=is_local)):
            if self.protocol == "hendrycks" and number == 0:
                # Any trouble in getting the tokenizer should show before a model loads.
                fits_hendrycks(plain_prompt(self.protocol, task, examples, row))
            yield Item(
                id=f"{task}-{number}",
                task=task,
                question=row.question,
                options=row.options,
                target=row.answer,
                meta=meta,
            )

    async def solve(self, item: Item, model: Model) -> Attempt:
        row, examples = Row(item.question, item.options, item.target), item.meta["examples"]

        def plain(shots: int) -> str:
            return plain_prompt(self.protocol, item.task, examples[:shots], row)

        if self.protocol == "chat":
            prompt = FewShot(lambda n: chat_prompt(item.task, examples[:n], row), self.shots)
            reply = await model.generate(prompt)
            letter = extract_letter(
                reply.text, cut_off=reply.cut_off, options=item.options, question=item.question
            )
            return Attempt(letter)

        if self.protocol == "lemonade":
            reply = await model.generate(FewShot(plain, self.shots), max_tokens=1)
            last = reply.text.strip()[-1:].upper()
            # One token is all that this protocol allows, so reaching the limit cuts nothing off.
            return Attempt(last if last in LETTERS else None, cut_off=False)

        shots = self.shots
        while self.protocol == "hendrycks" and shots and not fits_hendrycks(plain(shots)):
            shots -= 1
        scores = await model.score_options(FewShot(plain, shots), _OPTIONS)
        answer = extract_letter(scores.text) if scores.best is None else LETTERS[scores.best]
        return Attempt(answer, details={"shots": shots} if shots < self.shots else {})
