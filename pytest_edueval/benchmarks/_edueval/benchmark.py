"""EduEval's tasks as one benchmark, zero-shot or few-shot."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import Field

from pytest_edueval.benchmarks._data import listed_sizes, source_of
from pytest_edueval.benchmarks._edueval import files, prompts
from pytest_edueval.benchmarks._edueval.records import read_items
from pytest_edueval.benchmarks._edueval.tasks import METRICS, TASK_FILES, TaskFile
from pytest_edueval.benchmarks._judging import Judged
from pytest_edueval.benchmarks._prompts import Template, load_template
from pytest_edueval.core.benchmark import Task
from pytest_edueval.core.errors import DataError, DataWarning, UsageError
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.metrics import Average
from pytest_edueval.core.model import FewShot, Model
from pytest_edueval.core.requests import Message
from pytest_edueval.data.paths import missing_path
from pytest_edueval.scoring.labels import extract_label, extract_mark
from pytest_edueval.scoring.letters import extract_letter, listed_letters
from pytest_edueval.scoring.phrases import without_label
from pytest_edueval.scoring.reading import READER_VERSION


class EduEval(Judged):
    """Questions, marking and writing from Chinese schools: 24 tasks in six dimensions."""

    name: str = "edueval"
    numbered = True
    facets = ("subject", "difficulty")

    shots: Annotated[int, Field(ge=0, le=32)] = 0
    examples: Path | None = None
    prompt: Path | None = None
    max_tokens: Annotated[int, Field(ge=1)] = 1024

    def idle_settings(self) -> frozenset[str]:
        return frozenset(() if self.shots else ["examples"])

    def reader_version(self) -> int:
        return READER_VERSION

    def declare_tasks(self, data: Path | None) -> Sequence[Task]:
        _ = self._template  # a bad file is to be refused before any model loads
        if self.examples and not self.examples.exists():
            raise UsageError(f"{self.name}.examples: {missing_path(self.examples)}")
        folder = files.find_local(data) if data else None
        listed = listed_sizes(folder / "tasks.csv", ("task", "items"), TASK_FILES) if folder else {}
        tasks = []
        for number, task_file in TASK_FILES.items():
            size = listed.get(number, 0) if listed else task_file.records - task_file.defective
            # Never 0 for a task that has items: loading it is to say that they are too few.
            size = size and max(1, size - self._own_examples(task_file))
            tasks.append(
                Task(
                    number,
                    groups=(task_file.dimension,),
                    aliases=(task_file.alias,),
                    size=size,
                    metrics=METRICS[task_file.kind],
                    needs_judge=task_file.kind == "creative",
                    needs=("generate",),
                )
            )
        return tasks

    def data_source(self, data: Path | None) -> str | None:
        return source_of("edueval", None, data)

    def declare_averages(self) -> Sequence[Average]:
        """The published average leaves out essay scoring, whose RMSE is no rate."""
        rated = (task_file for task_file in TASK_FILES.values() if task_file.kind != "essay")
        parts = tuple((f"{self.name}/{p.number}", METRICS[p.kind][0].name) for p in rated)
        return [Average(self.name, parts)]

    def load(self, task: str, data: Path | None) -> Iterator[Item]:
        task_file = TASK_FILES[task]
        path = files.locate(task_file, data)
        items = read_items(task_file, path)
        examples = self._examples(task_file, path, items)
        meta = {
            "kind": task_file.kind,
            "examples": [(each.question, each.target) for each in examples],
        }
        shown = {each.question for each in examples}
        for item in items:
            reason = "it is an example in the prompt" if item.question in shown else None
            yield replace(item, meta=meta, left_out=item.left_out or reason)

    async def solve(self, item: Item, model: Model) -> Attempt:
        task_file, examples = TASK_FILES[item.task], item.meta["examples"]
        instruction = prompts.instruction(task_file)

        def conversation(shots: int) -> list[Message]:
            messages = []
            for question, target in (*examples[:shots], (item.question, None)):
                asked = self._template.fill(instruction=instruction, question=question)
                answered = prompts.model_answer(task_file, target)
                messages += [Message("user", asked), Message("assistant", answered)]
            return messages[:-1]

        reply = await model.generate(FewShot(conversation, len(examples)))
        text, cut_off = reply.text, reply.cut_off
        if task_file.kind == "choice":
            # Labels are too irregular to count on, and some keys are E.
            letters = max("ABCDE", listed_letters(item.question), key=len)
            return Attempt(extract_letter(text, letters, cut_off=cut_off, question=item.question))
        if task_file.kind == "dialogue":
            return Attempt(extract_label(text, list(prompts.DIALOGUE_CLASSES), cut_off=cut_off))
        if task_file.kind == "essay":
            return Attempt(extract_mark(text, prompts.FULL_MARK, cut_off=cut_off))
        if task_file.kind == "open":
            return Attempt(without_label(text))
        material = {"task": f"{instruction}\n\n{item.question}"}
        return await self.judged(model, without_label(text), material, prompts.RUBRICS[item.task])

    @cached_property
    def _template(self) -> Template:
        return load_template(
            self.prompt, prompts.TEMPLATE, required=("question",), optional=("instruction",)
        )

    def _examples_file(self, task_file: TaskFile) -> Path | None:
        return files.examples_file(task_file, self.examples) if self.examples else None

    def _own_examples(self, task_file: TaskFile) -> int:
        """How many of a task's items serve as examples."""
        return self.shots if task_file.has_references and not self._examples_file(task_file) else 0

    def _examples(self, task_file: TaskFile, path: Path, items: list[Item]) -> list[Item]:
        if not self.shots:
            return []
        if own := self._examples_file(task_file):
            path, items = own, read_items(task_file, own)
        elif not task_file.has_references:
            note = f"{self.name}/{task_file.number} has no answers to show, so it runs zero-shot"
            warnings.warn(DataWarning(note), stacklevel=1)
            return []
        usable = [item for item in items if not item.left_out and item.target is not None]
        if len(usable) < self.shots + (own is None):
            raise DataError(
                f"{path} has {len(usable)} records with an answer that suits task "
                f"{task_file.number}: too few for {self.name}.shots={self.shots}. "
                "Lower it, or add examples."
            )
        return usable[: self.shots]
