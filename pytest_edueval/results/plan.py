"""Which items run, in what rounds, and what may be concluded from those that did."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from pytest_edueval.core.records import Key, Record
from pytest_edueval.results.gates import GateResult
from pytest_edueval.results.scores import Estimate


@dataclass(frozen=True)
class Conclusion:
    """What a plan knows better than the plain scores of the items that it gave."""

    estimates: Mapping[str, Mapping[str, Estimate]] = field(default_factory=dict)
    """By scope and metric. They are reported, and judge no gate."""
    gates: Mapping[str, GateResult] = field(default_factory=dict)
    """By the gate's text. Any other gate is judged on the items that ran."""
    notes: tuple[str, ...] = ()
    report: Mapping[str, Any] = field(default_factory=dict)
    """Saved as `plan` in `results.json`."""


class Plan(Protocol):
    @property
    def biased(self) -> Collection[str]:
        """Scopes whose items it chooses by earlier answers. Their plain scores are withheld."""
        ...

    def next_round(self, records: Mapping[Key, Record]) -> Sequence[Key]:
        """The items to run next, none of them given before, or none to end the run.

        It is called once every earlier round has ended. A skipped item has no record.
        """
        ...

    def conclude(self, records: Mapping[Key, Record]) -> Conclusion:
        """Called once the plan has ended the run."""
        ...


class FullRun:
    """Everything that is selected, in one round."""

    biased = ()

    def __init__(self, keys: Sequence[Key]) -> None:
        self._left = keys

    def next_round(self, records: Mapping[Key, Record]) -> Sequence[Key]:
        keys, self._left = self._left, ()
        return keys

    def conclude(self, records: Mapping[Key, Record]) -> Conclusion:
        return Conclusion()
