"""`edueval leaderboard`: rank saved runs, and published scores beside them."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from pytest_edueval.core.errors import UsageError
from pytest_edueval.formats.writing import csv_text
from pytest_edueval.report.document import as_markdown, as_terminal, show
from pytest_edueval.report.grid import screen_width
from pytest_edueval.report.leaderboard.tables import csv_rows, remarks_on
from pytest_edueval.report.page import write_view
from pytest_edueval.report.series import open_runs
from pytest_edueval.report.text import one_line
from pytest_edueval.report.view import series_view


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("leaderboard", help="rank saved runs, with a table for each benchmark")
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN")
    parser.add_argument("--published", type=Path, metavar="FILE", help="add rows from a CSV file")
    parser.add_argument("--format", choices=("terminal", "markdown", "csv"), default="terminal")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write the page")
    return parser


def run(options: Namespace) -> int:
    view = series_view(open_runs(options.runs), published=options.published)
    leaderboard = view.leaderboard
    tables = leaderboard.tables
    if not tables:
        raise UsageError("\n  ".join(["none of these runs has a score.", *leaderboard.notes]))
    if options.html:
        write_view(view, options.html)
    if options.format == "csv":
        show(csv_text(csv_rows(tables)))
        remarks = (remark for each in tables for remark in remarks_on(each))
        for note in (*remarks, *leaderboard.notes):
            print(one_line(f"note: {note}"), file=sys.stderr)
    elif options.format == "markdown":
        show(as_markdown(leaderboard.blocks()))
    else:
        width = screen_width()
        show(as_terminal(leaderboard.blocks(width), width))
    return 0
