"""The summary of a run, or of several, for a pull request."""

from collections.abc import Iterator

from pytest_edueval.report.changes import Changes
from pytest_edueval.report.comparison import change_blocks, item_blocks
from pytest_edueval.report.document import Block, Heading, Remarks, as_markdown
from pytest_edueval.report.grid import Cell, Grid
from pytest_edueval.report.overview import gated_metrics
from pytest_edueval.report.table import scopes_to_show, score_grid
from pytest_edueval.report.view import View
from pytest_edueval.results.loading import SavedRun

SIGNS = {"passed": "✅", "failed": "❌", "inconclusive": "⚠️", "skipped": "➖", "ungated": "➖"}
_MOST_ITEMS = 10


def run_summary(run: SavedRun, baseline: SavedRun | None = None) -> str:
    """The summary of one run."""
    return view_summary(View(run, baseline))


def view_summary(view: View) -> str:
    """Verdicts, scores, changes and the ranking. It quotes no question: a CI log may be public."""
    run, overview = view.run, view.overview
    gates = [
        [Cell(f"{SIGNS[gate.verdict]} {gate.verdict}"), Cell(gate.gate), Cell(gate.reason)]
        for gate in overview.gates
    ]
    gated = gated_metrics(overview.gates)
    blocks: list[Block] = [
        Heading(f"{SIGNS[overview.state]} {run.name}: {overview.headline}"),
        Remarks(tuple(view.warnings)),
        Grid(("verdict", "gate", "why"), gates, frozenset({0, 1, 2})),
        score_grid(scopes_to_show(run.scopes, run.scores, gated), run.scores, gated=gated),
        Remarks(tuple(view.notes)),
        *(_changes(view.changes) if view.changes else ()),
    ]
    if view.ranks_first:
        headline = Heading(f"{SIGNS[view.series_state]} {view.series_headline}")
        blocks = [headline, *view.series_blocks(), *blocks]
    elif any(each is not run and each is not view.baseline for each in view.runs):
        blocks += view.series_blocks()
    # The file may hold another step's last line, unended.
    return f"\n{as_markdown(blocks)}"


def _changes(changes: Changes) -> Iterator[Block]:
    comparison = changes.comparison
    yield Heading("From {} (A) to {} (B)".format(*changes.labels))
    yield from change_blocks(changes, scopes_to_show(comparison.scopes, comparison.differences))
    yield from item_blocks(changes, most=_MOST_ITEMS)
