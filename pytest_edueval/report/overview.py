"""What a reader should learn first of a saved run: how it ended, and why."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import FiniteFloat

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.report.text import counted
from pytest_edueval.results.gates import GateResult
from pytest_edueval.results.loading import SavedRun

State = Literal["failed", "inconclusive", "passed", "ungated"]
_URGENCY = ("failed", "inconclusive", "skipped", "passed")


@dataclass(frozen=True)
class BaselineUsed:
    path: Path
    model: ModelInfo


@dataclass(frozen=True)
class About:
    """The parts of `results.json` that reports show beside the scores."""

    status: str = "finished"
    exit_code: int | None = None
    problems: tuple[str, ...] = ()
    """Why the run failed, apart from its gates."""
    gates: tuple[GateResult, ...] = ()
    notes: tuple[str, ...] = ()
    model: ModelInfo | None = None
    judge: ModelInfo | None = None
    seed: int | None = None
    started: str | None = None
    seconds: FiniteFloat | None = None
    tokens: dict[str, int] = field(default_factory=dict)
    versions: dict[str, str | None] = field(default_factory=dict)
    baseline: BaselineUsed | None = None


@dataclass(frozen=True)
class Overview:
    state: State
    headline: str
    gates: tuple[GateResult, ...]
    """The worst verdicts first."""
    items: int
    about: About


def overview_of(run: SavedRun) -> Overview:
    """Only a finished run without errors, in which a gate passed and none did worse, has passed."""
    about = run.read("", About, run.results)
    benchmarks = [run.scores[each.name] for each in run.outlines if each.name in run.scores]
    verdicts, total = Counter(gate.verdict for gate in about.gates), len(about.gates)
    troubles = []
    if about.status != "finished":
        troubles.append("the run did not finish")
    if errors := sum(scores.errors for scores in benchmarks):
        troubles.append(f"{counted(errors, 'item')} ended in an error")
    if verdicts["failed"]:
        troubles.append(f"{_share(verdicts['failed'], total)} failed")
    if about.problems and not troubles:
        troubles.append("the run failed")
    if about.exit_code and not (troubles or verdicts["inconclusive"]):
        troubles.append(f"the run ended with the exit status {about.exit_code}")
    state: State
    if troubles:
        state, headline = "failed", ", and ".join(troubles)
    elif verdicts["inconclusive"]:
        state, headline = "inconclusive", f"{_share(verdicts['inconclusive'], total)} inconclusive"
    elif verdicts["passed"]:
        state, headline = "passed", f"{_share(verdicts['passed'], total)} passed"
        headline += f", {verdicts['skipped']} skipped" if verdicts["skipped"] else ""
    else:
        state, headline = "ungated", "no gate was judged"
    return Overview(
        state,
        headline[0].upper() + headline[1:],
        tuple(sorted(about.gates, key=lambda gate: _URGENCY.index(gate.verdict))),
        sum(scores.n for scores in benchmarks),
        about,
    )


def labels_of(runs: Sequence[SavedRun]) -> list[str]:
    """Runs' names. Those that share one, as saves of `checkpoints/latest` do, add their folder."""
    names = Counter(run.name for run in runs)
    folders = Counter((run.name, run.path.name) for run in runs)
    return [
        run.name
        if names[run.name] == 1
        else f"{run.name} ({run.path.name if folders[run.name, run.path.name] == 1 else run.path})"
        for run in runs
    ]


def _share(count: int, total: int) -> str:
    return counted(total, "gate") if count == total else f"{count:,} of {total:,} gates"
