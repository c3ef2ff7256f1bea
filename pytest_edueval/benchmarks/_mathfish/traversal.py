"""Which standards does this problem meet? The model finds them by its own way down the tree."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_edueval.benchmarks._mathfish import breakdowns, files, metrics
from pytest_edueval.benchmarks._mathfish.asking import Exchange, attempt_of
from pytest_edueval.benchmarks._mathfish.base import MathFish, Part
from pytest_edueval.benchmarks._mathfish.menus import LEVELS, Level, Menu, menu_at
from pytest_edueval.benchmarks._mathfish.metrics import (
    UNLABELLED,
    Scores,
    dead_end_scores,
    nearness_scores,
    overlap_scores,
    reply_scores,
)
from pytest_edueval.benchmarks._mathfish.questions import Question
from pytest_edueval.benchmarks._mathfish.standards import Tree, category_of, grade_of
from pytest_edueval.core.benchmark import Task
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.model import Model
from pytest_edueval.scoring.letter_sets import position_of


class Traversal(MathFish):
    """One item a problem: its domain groups, then their clusters, then their standards."""

    name: str = "mathfish-traversal"
    metrics = metrics.TRAVERSAL
    facets = (*breakdowns.COMMON, "group")

    @staticmethod
    def scores(item: Item, attempt: Attempt) -> Scores:
        """Everything but accuracy, to be recorded."""
        asked, predicted = attempt.details["questions"], attempt.answer or ()
        scores = {"predicted_size": len(predicted), **reply_scores(asked)}
        if item.target is None:
            return scores
        return {
            **overlap_scores(item.target, predicted),
            "gold_size": len(item.target),
            **scores,
            **nearness_scores(item.meta["tree"], item.target, predicted),
            **dead_end_scores(asked),
        }

    def kinds(self) -> Sequence[Task]:
        unlabelled = Task("unlabelled", metrics=UNLABELLED)
        return [unlabelled] if self.problems == "gsm" else [Task("labelled"), unlabelled]

    def items(self, part: Part, data: Path | None) -> Iterator[Item]:
        tree = files.load_tree(data)
        meta = {"tree": tree}
        for problem in self.read_problems(tree, data):
            if bool(problem.positives) != (part.kind == "labelled"):
                continue
            shots = self.ask(part, "domain", problem.id, (problem.id,)).shot_info
            groups = sorted({breakdowns.slug(tree.group_of(s)) for s in problem.positives})
            yield Item(
                id=problem.id + part.suffix,
                question=problem.text,
                target=problem.positives or None,
                meta=meta,
                facets=breakdowns.common_facets(problem, shots) | {"group": tuple(groups)},
                cluster=problem.id,
            )

    def first_question(self, item: Item) -> Question:
        return self._step(item, "domain", "", 0)[1]

    async def solve(self, item: Item, model: Model) -> Attempt:
        tree: Tree = item.meta["tree"]
        asker, picked = self.asker(item, model), [""]
        exchanges: list[Exchange] = []
        path = {}
        for level in LEVELS:
            steps = [self._step(item, level, branch, n) for n, branch in enumerate(picked)]
            steps = [(menu, question) for menu, question in steps if menu.options]
            answered = await asker.ask([question for _, question in steps])
            meant = (
                menu.meant_by(map(position_of, exchange.answer or ()))
                for (menu, _), exchange in zip(steps, answered, strict=True)
            )
            picked = path[level] = sorted(set().union(*meant))
            exchanges += answered
        # With no standard and a malformed reply, the model has not said that none fits.
        failed = not picked and any(exchange.answer is None for exchange in exchanges)
        return attempt_of(
            None if failed else tuple(picked),
            exchanges,
            groups=path["domain"],
            clusters=path["cluster"],
            tags=[_tag(tree, standard) for standard in picked],
        )

    def _step(self, item: Item, level: Level, branch: str, number: int) -> tuple[Menu, Question]:
        part = self.part_of(item)
        problem = item.id.removesuffix(part.suffix)
        menu = menu_at(item.meta["tree"], level, branch, item.target or (), (self.seed, problem))
        ask = self.ask(part, level, problem, (problem,), options=menu.options)
        # The `t` keeps these ids apart from those of the tagging benchmark.
        id_ = f"{problem}_{level}_t{number}{part.suffix}"
        return menu, Question(id_, f"treetagger-{level}", ask, menu.gold, part.wording.format)


def _tag(tree: Tree, standard: str) -> dict[str, str]:
    return {
        "standard": standard,
        "domain": category_of(standard),
        "group": tree.group_of(standard),
        "grade": grade_of(standard),
        "description": tree.nodes[standard].description,
    }
