"""Choosing the solved examples that stand before each question."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice

from pytest_edueval.benchmarks._questions.names import subject_slug
from pytest_edueval.benchmarks._questions.prompts import Prompter
from pytest_edueval.core.items import Item
from pytest_edueval.data.questions import QuestionFile, Refusal

_DEFAULT_SHOTS = 5


class Examples:
    """The rows that can be examples. Loading a file makes one, and calls `add_to` for each item."""

    def __init__(self, file: QuestionFile, items: Sequence[Item], prompter: Prompter) -> None:
        self._name = file.name
        self._prompter = prompter
        pairs = zip(items, file.questions, strict=True)
        self._all = [(item, question) for item, question in pairs if question.answers]
        self._by_subject = defaultdict(list)
        for item, question in self._all:
            self._by_subject[subject_slug(question.subject)].append((item, question))

    def add_to(self, item: Item, subject: str, shots: int | None) -> Item:
        """The item with the first examples of its subject, and then of others, but never itself."""
        slug = subject_slug(subject)
        others = (pair for pair in self._all if subject_slug(pair[1].subject) != slug)
        offered = chain(self._by_subject.get(slug, ()), others)
        usable = (pair for pair in offered if _asked(pair[0]) != _asked(item))
        chosen = list(islice(usable, shots or _DEFAULT_SHOTS))
        if len(chosen) < (shots or 1):
            raise Refusal(
                f"{self._name}: too few rows can be examples for the question {item.id!r}: "
                f"{len(chosen)}. Add rows whose answers are text.",
                [{"shots": len(chosen)}],
            )
        examples = tuple(self._prompter.solved(*pair) for pair in chosen)
        return replace(item, meta={**item.meta, "examples": examples})


def _asked(item: Item) -> object:
    return item.question, item.options, item.meta.get("fills")
