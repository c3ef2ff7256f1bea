"""Which items run, and in what rounds."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from pytest_edueval.core.records import Key, Record


class Plan(Protocol):
    def next_round(self, records: Mapping[Key, Record]) -> Sequence[Key]:
        """The items to run next, or none to end the run.

        It is called once every earlier round has ended. A skipped item has no record.
        """
        ...


class FullRun:
    """Everything that is selected, in one round."""

    def __init__(self, keys: Sequence[Key]) -> None:
        self._left = keys

    def next_round(self, records: Mapping[Key, Record]) -> Sequence[Key]:
        keys, self._left = self._left, ()
        return keys
