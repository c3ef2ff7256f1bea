"""Which of these options fit this problem? Each question lies on the problem's right path."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from pytest_edueval.benchmarks._mathfish import breakdowns, metrics
from pytest_edueval.benchmarks._mathfish.base import Part
from pytest_edueval.benchmarks._mathfish.menus import (
    LEVELS,
    Menu,
    gold_branches,
    menu_at,
    random_menu,
)
from pytest_edueval.benchmarks._mathfish.metrics import Scores, pick_scores, reply_scores
from pytest_edueval.benchmarks._mathfish.problems import Problem
from pytest_edueval.benchmarks._mathfish.questions import Ask, Question
from pytest_edueval.benchmarks._mathfish.shots import written_reply
from pytest_edueval.benchmarks._mathfish.single import SingleQuestion
from pytest_edueval.benchmarks._mathfish.standards import Tree
from pytest_edueval.core.benchmark import Task
from pytest_edueval.core.errors import DataError, UsageError
from pytest_edueval.core.items import Attempt, Item


class Tagging(SingleQuestion):
    """Any number of lettered options, at each level of the tree."""

    name: str = "mathfish-tagging"
    metrics = metrics.TAGGING
    facets = (*breakdowns.COMMON, "num_options")

    mode: Literal["single_tree", "multi_tree", "random"] = "single_tree"
    num_options: Annotated[int, Field(ge=2, le=702)] = 5

    @staticmethod
    def scores(item: Item, attempt: Attempt) -> Scores:
        """Everything but accuracy, to be recorded."""
        asked = attempt.details["questions"]
        return pick_scores(item.target, attempt.answer, len(item.options)) | reply_scores(asked)

    def idle_settings(self) -> frozenset[str]:
        idle = {"mode": self.tasks, "num_options": self.tasks or self.mode != "random"}
        return super().idle_settings() | {name for name, is_idle in idle.items() if is_idle}

    def kinds(self) -> Sequence[Task]:
        mode = "single_tree" if self.tasks else self.mode
        if self.shots and mode != "single_tree":
            raise UsageError(f"{self.name}: mode={mode} is zero-shot only. Set shots=0.")
        return [Task(level) for level in (("standard",) if mode == "random" else LEVELS)]

    def questions(self, part: Part, problem: Problem, tree: Tree) -> Iterator[Question]:
        key = (self.seed, problem.id)
        if self.mode == "random":
            menu = random_menu(tree, problem.positives, self.num_options, key)
            yield self._question(part, problem, menu, 0, "randomtagger")
            return
        depth = [*LEVELS].index(part.kind)  # type: ignore[arg-type]
        for number, branch in enumerate(gold_branches(tree, LEVELS[depth], problem.positives)):
            menu = menu_at(tree, LEVELS[depth], branch, problem.positives, key)
            question = self._question(part, problem, menu, number, "treetagger")
            if self.mode == "multi_tree" and depth:
                above = [menu_at(tree, "domain", "", problem.positives, key)]
                if menu.level == "standard":
                    group = tree.group_of(branch)
                    above.append(menu_at(tree, "cluster", group, problem.positives, key))
                earlier = tuple(
                    (_turn(part, each), written_reply(each.gold, part.wording.format))
                    for each in above
                )
                question = replace(question, ask=_turn(part, menu), earlier=earlier)
            yield question

    def kind_of(self, question: Question) -> str:
        if (level := question.dataset.rpartition("-")[2]) not in LEVELS:
            raise DataError(
                f'{self.tasks}: the "dataset" of {question.id} is {question.dataset!r}, '
                "which does not end in -domain, -cluster or -standard."
            )
        return level

    def own_facets(
        self, question: Question, problem: Problem, tree: Tree | None
    ) -> breakdowns.Facets:
        return {"num_options": str(len(question.ask.options))}

    def _question(
        self, part: Part, problem: Problem, menu: Menu, number: int, tagger: str
    ) -> Question:
        id_ = f"{problem.id}_{menu.level}_{number}"
        ask = self.ask(part, menu.level, problem.id, (id_,), options=menu.options)
        dataset = f"{tagger}-{menu.level}"
        return Question(id_ + part.suffix, dataset, ask, menu.gold, part.wording.format)


def _turn(part: Part, menu: Menu) -> Ask:
    """In a chat, only the first message shows the problem."""
    follow_up = menu.level != "domain"
    return Ask(part.wording.template(menu.level, shots=False, follow_up=follow_up), menu.options)
