"""A benchmark whose items are one question each, built from problems or read from a task file."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pytest_edueval.benchmarks._mathfish import files
from pytest_edueval.benchmarks._mathfish.asking import attempt_of
from pytest_edueval.benchmarks._mathfish.base import MathFish, Part
from pytest_edueval.benchmarks._mathfish.breakdowns import Facets, common_facets
from pytest_edueval.benchmarks._mathfish.problems import Problem
from pytest_edueval.benchmarks._mathfish.questions import Question
from pytest_edueval.benchmarks._mathfish.standards import Tree
from pytest_edueval.benchmarks._mathfish.task_files import read_tasks, split_id
from pytest_edueval.core.errors import DataError, DataUnavailable
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.model import Model

_IN_TASK_FILES = frozenset({"table_style", "prompt", "shots", "few_shot_file", "seed"})


class SingleQuestion(MathFish):
    # MathFish calls its prompted files tasks. `declare_tasks` stands in for the base's list.
    tasks: Path | None = None  # type: ignore[assignment,misc]

    def questions(self, part: Part, problem: Problem, tree: Tree) -> Iterator[Question]:
        raise NotImplementedError

    def kind_of(self, question: Question) -> str:
        """The task to which a question of a task file belongs."""
        raise NotImplementedError

    def own_facets(self, question: Question, problem: Problem, tree: Tree | None) -> Facets:
        raise NotImplementedError

    def idle_settings(self) -> frozenset[str]:
        return super().idle_settings() | (_IN_TASK_FILES if self.tasks else frozenset())

    def first_question(self, item: Item) -> Question:
        question: Question = item.meta["question"]
        return question

    def items(self, part: Part, data: Path | None) -> Iterator[Item]:
        if self.tasks:
            yield from self._from_file(self.tasks, part.kind, data)
            return
        tree = files.load_tree(data)
        labelled = [problem for problem in self.read_problems(tree, data) if problem.positives]
        if not labelled:
            raise DataError(
                f"{self.name} needs labelled problems, and {self.problems or self.split} has none "
                "with a known standard. To tag them, use --edueval-select mathfish-traversal."
            )
        for problem in labelled:
            for question in self.questions(part, problem, tree):
                yield self._item(question, problem, tree)

    async def solve(self, item: Item, model: Model) -> Attempt:
        exchanges = await self.asker(item, model).ask([self.first_question(item)])
        return attempt_of(exchanges[0].answer, exchanges)

    def _from_file(self, path: Path, kind: str, data: Path | None) -> Iterator[Item]:
        tasks = files.read_once(read_tasks, [path])
        tree, known = self._background(data)
        for question, text in tasks:
            if isinstance(question.gold, str) != self.verifying:
                other = "tagging" if self.verifying else "verification"
                raise DataError(f"{path}: {question.id} is a task for mathfish-{other}.")
            if self.kind_of(question) == kind:
                id_ = split_id(question.id)[0]
                yield self._item(
                    question, replace(known.get(id_, Problem(id_, "")), text=text), tree
                )

    def _background(self, data: Path | None) -> tuple[Tree | None, Mapping[str, Problem]]:
        """A task file's problems, for breakdowns. They are not downloaded unless asked for."""
        asked_for = bool(self.given_settings().keys() & {"split", "problems"})
        if asked_for or data:
            with suppress(*(() if asked_for else (DataUnavailable,))):
                tree = files.load_tree(data)
                return tree, {problem.id: problem for problem in self.read_problems(tree, data)}
        return None, {}

    def _item(self, question: Question, problem: Problem, tree: Tree | None) -> Item:
        facets = common_facets(problem, question.ask.shot_info)
        return Item(
            id=question.id,
            question=problem.text,
            options=question.ask.options or (question.ask.standard,),
            target=question.target,
            meta={"question": question},
            facets=facets | self.own_facets(question, problem, tree),
            cluster=problem.id,
        )
