"""How a run ended, and the exit status that follows."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # every pytest run imports this
    from pytest_edueval.results.run import Results, Status

# pytest's own.
OK, FAILED, NO_TESTS = 0, 1, 5


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What `Ledger.finish` gives."""

    status: Status
    results: Results
    failed_gates: tuple[str, ...]
    problems: tuple[str, ...]
    """A sentence for each reason, other than a gate, for which the run fails."""
    folder: Path | None
    """Where the run is saved."""
    is_shard: bool = False

    @property
    def passed(self) -> bool:
        """Whether nothing is wrong."""
        return not (self.failed_gates or self.problems)


def exit_status(verdict: Verdict | None, proposed: int = OK, *, expected: bool = False) -> int:
    """The exit status of a command. Nothing else decides it.

    Args:
        verdict: None if no benchmark ran.
        proposed: The status that pytest would give, from ordinary tests, Ctrl-C or a usage error.
        expected: The user asked for gates or benchmarks, so it is a failure to have no verdict.
    """
    if proposed not in (OK, NO_TESTS):
        return proposed
    if verdict is None:
        return FAILED if expected and proposed == OK else proposed
    if not verdict.passed:
        return FAILED
    # With more shards than items, one has none, and has done its part.
    return OK if verdict.is_shard else proposed
