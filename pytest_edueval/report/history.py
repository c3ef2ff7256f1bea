"""Verdicts along a series of runs. Each function takes the runs by label, in training order."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from pytest_edueval.report.document import Block, Heading, Remarks
from pytest_edueval.report.grid import Cell, Grid
from pytest_edueval.report.overview import about_of, overview_of
from pytest_edueval.results.loading import SavedRun

_VERDICTS = ("passed", "failed", "inconclusive", "skipped")
_STYLES = {"passed": "green", "failed": "red", "inconclusive": "yellow", "ungated": "dim"}


def run_history(runs: Mapping[str, SavedRun]) -> Iterator[Block]:
    """A row for each run, with how it ended. There are none if no run has a verdict to tell."""
    overviews = {label: overview_of(run) for label, run in runs.items()}
    if all(overview.state == "ungated" for overview in overviews.values()):
        return
    rows = []
    for label, overview in overviews.items():
        step = overview.about.step
        rows.append(
            [
                Cell(label),
                Cell("" if step is None else f"{step:,}"),
                Cell(f"{overview.items:,}"),
                Cell(overview.headline, _STYLES[overview.state]),
            ]
        )
    yield Heading("Runs")
    yield Grid(("run", "step", "items", "verdict"), rows, frozenset({0, 3})).without_empty_columns()


def gate_history(runs: Mapping[str, SavedRun]) -> Iterator[Block]:
    """A row for each gate, with the first run at which it failed."""
    verdicts: dict[str, list[tuple[str, str]]] = defaultdict(list)
    first_reasons: dict[str, str] = {}
    for label, run in runs.items():
        about = about_of(run)
        place = label if about.step is None else f"step {about.step} ({label})"
        for gate in about.gates:
            verdicts[gate.gate].append((place, gate.verdict))
            if gate.verdict == "failed":
                first_reasons.setdefault(gate.gate, f"{gate.gate} at {label}: {gate.reason}")
    rows = []
    for text, own in verdicts.items():
        first = next((place for place, verdict in own if verdict == "failed"), None)
        counts = (sum(verdict == kind for _, verdict in own) for kind in _VERDICTS)
        rows.append(
            [
                Cell(text),
                Cell(first, "red") if first else Cell("never", "dim"),
                *(Cell(f"{count:,}" if count else "") for count in counts),
            ]
        )
    if rows:
        header = ("gate", "first failed at", *_VERDICTS)
        yield Heading("Gates")
        yield Grid(header, rows, frozenset({0, 1})).without_empty_columns()
        yield Remarks(tuple(first_reasons.values()))
