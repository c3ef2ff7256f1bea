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
    """Saved as `plan` in `results.json`, after the plan's `kind`."""


class Plan(Protocol):
    @property
    def kind(self) -> str | None:
        """What a saved run calls it, from the start. None for a full run."""
        ...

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

    kind: str | None = None
    biased = ()

    def __init__(self, keys: Sequence[Key]) -> None:
        self._left = keys

    def next_round(self, records: Mapping[Key, Record]) -> Sequence[Key]:
        keys, self._left = self._left, ()
        return keys

    def conclude(self, records: Mapping[Key, Record]) -> Conclusion:
        return Conclusion()


class Rerun(FullRun):
    """The same, of a selection that an earlier run's mistakes have made."""

    kind = "rerun"

    def conclude(self, records: Mapping[Key, Record]) -> Conclusion:
        note = "only the items that an earlier run missed ran, so these are no benchmark scores"
        return Conclusion(notes=(note,))
