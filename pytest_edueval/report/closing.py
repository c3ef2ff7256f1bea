"""The lines that end a run: its scores, its gates and its notes."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from pytest_edueval.report.overview import gated_metrics
from pytest_edueval.report.table import ESTIMATED, scopes_to_show, score_remarks, score_table
from pytest_edueval.report.text import printable
from pytest_edueval.results.run import Results, Run

_COLOURS = {"passed": "green", "failed": "red"}


def closing_lines(run: Run, results: Results, *, colour: bool, whole: bool = False) -> list[str]:
    """`whole` shows every metric of every scope."""
    console = Console(force_terminal=colour)
    with console.capture() as captured:
        for text in _texts(run, results, whole):
            console.print(text, soft_wrap=True)
    return [line.rstrip() for line in captured.get().splitlines()]


def _texts(run: Run, results: Results, whole: bool) -> Iterator[Text]:
    if scores := results.scores:
        gated = gated_metrics(results.gates)
        shown = scopes_to_show(run.scopes, scores, scores if whole else gated)
        yield score_table(shown, scores, scores if whole else (), gated)
        yield Text()
    for gate in results.gates:
        verdict = f"gate {gate.verdict}", f"bold {_COLOURS.get(gate.verdict, 'yellow')}"
        yield Text.assemble(verdict, printable(f": {gate.gate} ({gate.reason})"))
    remarks = score_remarks(run.scopes, results.scores, run.judge)
    for note in (*results.notes, *(remark for remark in remarks if remark != ESTIMATED)):
        yield Text(printable(note if note.startswith("warning: ") else f"note: {note}"), "yellow")
