"""EduEval's tasks as one benchmark, zero-shot or few-shot."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import Field

from pytest_edueval.benchmarks._edueval import files, prompts
from pytest_edueval.benchmarks._edueval.records import read_items
from pytest_edueval.benchmarks._edueval.tasks import METRICS, PAPERS, Paper
from pytest_edueval.benchmarks._judging import Judged
from pytest_edueval.benchmarks._prompts import Template, load_template
from pytest_edueval.core.benchmark import Task
from pytest_edueval.core.errors import DataError, DataWarning, UsageError
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.metrics import Average
from pytest_edueval.core.model import FewShot, Model
from pytest_edueval.core.requests import Message
from pytest_edueval.data.paths import missing_path
from pytest_edueval.scoring.labels import extract_label, extract_mark, listed_letters
from pytest_edueval.scoring.letters import extract_letter
from pytest_edueval.scoring.phrases import without_label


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

    def declare_tasks(self, data: Path | None) -> Sequence[Task]:
        _ = self._template  # a bad file is to be refused before any model loads
        if self.examples and not self.examples.exists():
            raise UsageError(f"{self.name}.examples: {missing_path(self.examples)}")
        folder = files.find_local(data) if data else None
        listed = files.listed_sizes(folder) if folder else None
        tasks = []
        for number, paper in PAPERS.items():
            size = listed.get(number, 0) if listed else paper.records - paper.defective
            # Never 0 for a task that has items: loading it is to say that they are too few.
            size = size and max(1, size - self._own_examples(paper))
            tasks.append(
                Task(
                    number,
                    groups=(paper.dimension,),
                    aliases=(paper.alias,),
                    size=size,
                    metrics=METRICS[paper.kind],
                    needs_judge=paper.kind == "creative",
                )
            )
        return tasks

    def declare_averages(self) -> Sequence[Average]:
        """The published average leaves out essay scoring, whose RMSE is no rate."""
        rated = (paper for paper in PAPERS.values() if paper.kind != "essay")
        parts = tuple((f"{self.name}/{p.number}", METRICS[p.kind][0].name) for p in rated)
        return [Average(self.name, parts)]

    def load(self, task: str, data: Path | None) -> Iterator[Item]:
        paper = PAPERS[task]
        path = files.task_file(paper, data)
        items = read_items(paper, path)
        examples = self._examples(paper, path, items)
        meta = {"kind": paper.kind, "examples": [(each.question, each.target) for each in examples]}
        shown = {each.question for each in examples}
        for item in items:
            reason = "it is an example in the prompt" if item.question in shown else None
            yield replace(item, meta=meta, left_out=item.left_out or reason)

    async def solve(self, item: Item, model: Model) -> Attempt:
        paper, examples = PAPERS[item.task], item.meta["examples"]
        instruction = prompts.instruction(paper)

        def conversation(shots: int) -> list[Message]:
            messages = []
            for question, target in (*examples[:shots], (item.question, None)):
                asked = self._template.fill(instruction=instruction, question=question)
                answered = prompts.model_answer(paper, target)
                messages += [Message("user", asked), Message("assistant", answered)]
            return messages[:-1]

        reply = await model.generate(FewShot(conversation, len(examples)))
        text, cut_off = reply.text, reply.cut_off
        if paper.kind == "choice":
            # Labels are too irregular to count on, and some keys are E.
            letters = max("ABCDE", listed_letters(item.question), key=len)
            return Attempt(extract_letter(text, letters, cut_off=cut_off))
        if paper.kind == "dialogue":
            return Attempt(extract_label(text, list(prompts.DIALOGUE_CLASSES), cut_off=cut_off))
        if paper.kind == "essay":
            return Attempt(extract_mark(text, prompts.FULL_MARK, cut_off=cut_off))
        if paper.kind == "open":
            return Attempt(without_label(text))
        material = {"task": f"{instruction}\n\n{item.question}"}
        return await self.judged(model, without_label(text), material, prompts.RUBRICS[item.task])

    @cached_property
    def _template(self) -> Template:
        return load_template(
            self.prompt, prompts.TEMPLATE, required=("question",), optional=("instruction",)
        )

    def _examples_file(self, paper: Paper) -> Path | None:
        return files.examples_file(paper, self.examples) if self.examples else None

    def _own_examples(self, paper: Paper) -> int:
        """How many of a task's items serve as examples."""
        return self.shots if paper.has_references and not self._examples_file(paper) else 0

    def _examples(self, paper: Paper, path: Path, items: list[Item]) -> list[Item]:
        if not self.shots:
            return []
        if own := self._examples_file(paper):
            path, items = own, read_items(paper, own)
        elif not paper.has_references:
            note = f"{self.name}/{paper.number} has no answers to show, so it runs zero-shot"
            warnings.warn(DataWarning(note), stacklevel=1)
            return []
        usable = [item for item in items if not item.left_out and item.target is not None]
        if len(usable) < self.shots + (own is None):
            raise DataError(
                f"{path} has {len(usable)} records with an answer that suits task {paper.number}: "
                f"too few for {self.name}.shots={self.shots}. Lower it, or add examples."
            )
        return usable[: self.shots]
