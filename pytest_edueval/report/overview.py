"""What a reader should learn first of a saved run: how it ended, and why."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import FiniteFloat

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.errors import UsageError
from pytest_edueval.report.text import counted
from pytest_edueval.results.gates import GateResult, parse_gate
from pytest_edueval.results.loading import SavedRun

State = Literal["failed", "inconclusive", "passed", "ungated"]
_URGENCY = ("failed", "inconclusive", "skipped", "passed")


@dataclass(frozen=True)
class BaselineUsed:
    """What a run saved of the baseline that judged its gates."""

    path: Path
    model: ModelInfo
    name: str = ""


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
    step: int | None = None
    skip_reasons: dict[str, int] = field(default_factory=dict)
    started: str | None = None
    seconds: FiniteFloat | None = None
    tokens: dict[str, int] = field(default_factory=dict)
    versions: dict[str, str | None] = field(default_factory=dict)
    baseline: BaselineUsed | None = None


@dataclass(frozen=True)
class Overview:
    """How a run ended."""

    state: State
    headline: str
    gates: tuple[GateResult, ...]
    """The worst verdicts first."""
    items: int
    about: About


def about_of(run: SavedRun) -> About:
    """Raises `DataError` if one of these parts is damaged."""
    return run.read("", About, run.results)


def overview_of(run: SavedRun) -> Overview:
    """Only a finished run without errors, in which a gate passed and none did worse, has passed."""
    about = about_of(run)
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


def gate_subject(gate: GateResult) -> tuple[str, str]:
    """The scope and the metric that a gate names. Both are empty if it cannot be read."""
    if gate.scope and gate.metric:
        return gate.scope, gate.metric
    try:
        parsed = parse_gate(gate.gate, required=False)
    except UsageError:
        return "", ""
    return parsed.scope, parsed.metric


def gated_metrics(gates: Iterable[GateResult]) -> dict[str, list[str]]:
    """The metrics that the gates name, by scope."""
    gated: dict[str, list[str]] = {}
    for scope, metric in map(gate_subject, gates):
        gated.setdefault(scope, []).append(metric)
    return gated


def labels_of(runs: Sequence[SavedRun]) -> list[str]:
    """A label for each run, and no two alike.

    Runs that share a name, as saves of `checkpoints/latest` do, add their step or their folder.
    """
    labels = [run.name for run in runs]
    steps = [about_of(run).step for run in runs]
    additions = (
        ["" if step is None else f"step {step}" for step in steps],
        [run.path.name for run in runs],
        [str(run.path) for run in runs],
        [f"run {place}" for place in range(1, len(runs) + 1)],
    )
    for addition in additions:
        counts = Counter(labels)
        labels = [
            f"{run.name} ({added})" if counts[label] > 1 and added else label
            for run, label, added in zip(runs, labels, addition, strict=True)
        ]
    return labels


def _share(count: int, total: int) -> str:
    return counted(total, "gate") if count == total else f"{count:,} of {total:,} gates"
