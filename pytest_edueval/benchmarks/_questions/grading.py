"""The test of a question file."""

from collections.abc import Callable

from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.scoring.overlap import f1, rouge_l

_OVERLAPS = {"f1": f1, "rouge_l": rouge_l}
GRADED = (*_OVERLAPS, "judge")


def grade(item: Item, attempt: Attempt, record: Callable[..., None]) -> None:
    """Record the item's score or, if it is to be right or wrong, assert that it is right."""
    __tracebackhide__ = True
    kind = item.meta["kind"]
    if kind == "judge":
        record(judge=attempt.details["judge"])
    elif kind in _OVERLAPS:
        scores = (_OVERLAPS[kind](attempt.answer, each) for each in item.meta["answers"])
        record(**{kind: max(scores)})
    elif attempt.answer != item.target:
        raise AssertionError(f"the answer is {attempt.answer!r}, not {item.target!r}")
