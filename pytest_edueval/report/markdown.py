"""The summary of a run for a pull request."""

from collections.abc import Iterator

from pytest_edueval.report.comparison import LEGEND, difference_grid, flip_grid
from pytest_edueval.report.document import Block, Heading, Remarks, as_markdown
from pytest_edueval.report.grid import Cell, Grid
from pytest_edueval.report.overview import labels_of, overview_of
from pytest_edueval.report.scopes import in_item_order
from pytest_edueval.report.table import ESTIMATED, has_estimates, scopes_to_show, score_grid
from pytest_edueval.results.loading import SavedRun
from pytest_edueval.results.paired import compare_runs

_SIGNS = {"passed": "✅", "failed": "❌", "inconclusive": "⚠️", "skipped": "➖", "ungated": "➖"}
_MOST_FLIPS = 10


def run_summary(run: SavedRun, baseline: SavedRun | None = None) -> str:
    """Verdicts, then scores, then changes. It holds no question, since a CI log may be public."""
    overview = overview_of(run)
    gates = [
        [Cell(f"{_SIGNS[gate.verdict]} {gate.verdict}"), Cell(gate.gate), Cell(gate.reason)]
        for gate in overview.gates
    ]
    shown = scopes_to_show(run.scopes, run.scores)
    estimated = (ESTIMATED,) if has_estimates(shown, run.scores) else ()
    blocks: list[Block] = [
        Heading(f"{_SIGNS[overview.state]} {run.name}: {overview.headline}"),
        Grid(("verdict", "gate", "why"), gates, frozenset({0, 1, 2})),
        score_grid(shown, run.scores),
        Remarks((*overview.about.problems, *estimated, *overview.about.notes)),
        *(_changes(run, baseline) if baseline else ()),
    ]
    # The file may hold another step's last line, unended.
    return f"\n{as_markdown(blocks)}"


def _changes(run: SavedRun, baseline: SavedRun) -> Iterator[Block]:
    comparison = compare_runs(baseline, run)
    yield Heading("From {} (A) to {} (B)".format(*labels_of([baseline, run])))
    shown = scopes_to_show(comparison.scopes, comparison.differences)
    yield difference_grid(comparison, shown, in_full=False)
    yield Remarks((*LEGEND, *comparison.setup))
    if broken := in_item_order(comparison.newly_wrong):
        part = f", of which the first {_MOST_FLIPS}" if len(broken) > _MOST_FLIPS else ""
        yield Heading(f"{len(broken):,} newly wrong{part}")
        grid = flip_grid(broken[:_MOST_FLIPS], baseline, run)
        yield grid.only([n for n, title in enumerate(grid.header) if title in ("item", "A", "B")])
