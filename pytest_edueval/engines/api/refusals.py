"""Noticing that a server refuses everything, in words that nothing else recognises."""

import re
from itertools import count, takewhile

from pytest_edueval.engines.api.failures import Failure

IN_A_ROW = 20
# Such as a request's id, or a time.
_WORD_WITH_DIGIT = re.compile(r"\S*\d\S*")


class Refusals:
    """The refusals of a run, by the number that each request got when it was made.

    The order of arrival would not do: refusals come back sooner than replies, and so in bunches.
    An engine calls `next_number` for each request, and `add` for each one that is refused.
    """

    def __init__(self) -> None:
        self.next_number = count().__next__
        self._causes: dict[int, tuple[int | None, str]] = {}

    def add(self, number: int, failure: Failure) -> int:
        """Record a refusal. Returns how many requests in a row around it had the same one."""
        cause = failure.status, _WORD_WITH_DIGIT.sub("", str(failure))
        self._causes[number] = cause
        before, after = (
            list(takewhile(lambda other: self._causes.get(other) == cause, count(number, step)))
            for step in (-1, 1)
        )
        return len(before) + len(after) - 1
