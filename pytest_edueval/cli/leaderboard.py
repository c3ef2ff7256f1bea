"""`edueval leaderboard`: rank saved runs, and published scores beside them."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from pytest_edueval.core.errors import UsageError
from pytest_edueval.formats.writing import csv_text
from pytest_edueval.report.document import Remarks, as_markdown, as_terminal, show
from pytest_edueval.report.grid import screen_width
from pytest_edueval.report.leaderboard.boards import boards_of
from pytest_edueval.report.leaderboard.entrants import entrants_of
from pytest_edueval.report.leaderboard.published import Published, read_published
from pytest_edueval.report.leaderboard.ranking import rows_of
from pytest_edueval.report.leaderboard.tables import Standings, blocks_of, csv_rows, remarks_on
from pytest_edueval.report.text import one_line
from pytest_edueval.results.loading import load_run


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("leaderboard", help="rank saved runs, with a table for each benchmark")
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN")
    parser.add_argument("--published", type=Path, metavar="FILE", help="add rows from a CSV file")
    parser.add_argument("--format", choices=("terminal", "markdown", "csv"), default="terminal")
    return parser


def run(options: Namespace) -> int:
    runs = {saved.path.resolve(): saved for saved in map(load_run, options.runs)}
    entrants = entrants_of([saved for saved in runs.values() if not saved.rerun])
    reruns = [f"{each.path} is left out: it {each.bias}" for each in runs.values() if each.rerun]
    if not (boards := list(boards_of(entrants))):
        raise UsageError("\n  ".join(["none of these runs has a score.", *reruns]))
    published = read_published(options.published, boards) if options.published else Published({})
    tables = [
        Standings(board, rows_of(board, entrants, published.scores.get(board.scope.name, {})))
        for board in boards
    ]
    listed = {row.name for standings in tables for row in standings.rows if row.entrant}
    absent = [f"{each.name} has no score to list" for each in entrants if each.name not in listed]
    notes = (*reruns, *absent, *published.notes)
    if options.format == "csv":
        show(csv_text(csv_rows(tables)))
        for note in (*(remark for each in tables for remark in remarks_on(each)), *notes):
            print(one_line(f"note: {note}"), file=sys.stderr)
        return 0
    width = screen_width() if options.format == "terminal" else None
    blocks = [*(block for each in tables for block in blocks_of(each, width)), Remarks(notes)]
    show(as_terminal(blocks, width) if width else as_markdown(blocks))
    return 0
