"""Does this problem align with this standard?"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from pydantic import Field

from pytest_edueval.benchmarks._mathfish import breakdowns, metrics
from pytest_edueval.benchmarks._mathfish.base import Part
from pytest_edueval.benchmarks._mathfish.draws import sample
from pytest_edueval.benchmarks._mathfish.metrics import Scores, reply_scores, yes_no_scores
from pytest_edueval.benchmarks._mathfish.negatives import STRATEGIES, Strategy, negative_pool
from pytest_edueval.benchmarks._mathfish.problems import Problem
from pytest_edueval.benchmarks._mathfish.questions import Question
from pytest_edueval.benchmarks._mathfish.single import SingleQuestion
from pytest_edueval.benchmarks._mathfish.standards import Tree
from pytest_edueval.benchmarks._mathfish.task_files import split_id
from pytest_edueval.core.benchmark import Task
from pytest_edueval.core.items import Attempt, Item

_POSITIVE, _OTHER = "pos", "other"


class Verification(SingleQuestion):
    """Yes or no, for each of a problem's standards and for some that are not its own."""

    name: str = "mathfish-verification"
    verifying = True
    metrics = metrics.VERIFICATION
    facets = (*breakdowns.COMMON, "grade_pair")

    negatives: Literal[Strategy, "all-negative-types", "none"] = "all-negative-types"
    n_sample: Annotated[int, Field(ge=1)] = 1
    buffer: Annotated[int, Field(ge=1)] = 10

    @staticmethod
    def scores(item: Item, attempt: Attempt) -> Scores:
        """Everything but accuracy, to be recorded."""
        asked = attempt.details["questions"]
        return yes_no_scores(item.target, attempt.answer) | reply_scores(asked)

    def idle_settings(self) -> frozenset[str]:
        idle = {"negatives": self.tasks, "n_sample": self.tasks or self.negatives == "none"}
        return super().idle_settings() | {name for name, is_idle in idle.items() if is_idle}

    def kinds(self) -> Sequence[Task]:
        named = {"all-negative-types": STRATEGIES, "none": ()}.get(self.negatives, [self.negatives])
        return [
            Task(kind) for kind in (_POSITIVE, *((*STRATEGIES, _OTHER) if self.tasks else named))
        ]

    def questions(self, part: Part, problem: Problem, tree: Tree) -> Iterator[Question]:
        standards, gold = list(problem.positives), "yes"
        if part.kind != _POSITIVE:
            pool = negative_pool(tree, problem.positives, part.kind)
            standards, gold = sample(pool, self.n_sample, (self.seed, problem.id, part.kind)), "no"
        for number, standard in enumerate(standards):
            id_, description = (
                f"{problem.id}_{part.kind}_{number}",
                tree.nodes[standard].description,
            )
            ask = self.ask(part, "standard", problem.id, (id_,), standard=description)
            yield Question(id_ + part.suffix, "verification-standard", ask, gold)

    def kind_of(self, question: Question) -> str:
        if question.gold == "yes":
            return _POSITIVE
        return kind if (kind := split_id(question.id)[1]) in STRATEGIES else _OTHER

    def own_facets(
        self, question: Question, problem: Problem, tree: Tree | None
    ) -> breakdowns.Facets:
        standard = tree and tree.by_description.get(question.ask.standard)
        if question.gold == "no" and standard and problem.positives:
            return {"grade_pair": breakdowns.grade_pair(standard, problem.positives)}
        return {}
