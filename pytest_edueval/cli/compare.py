"""`edueval compare`: what changed from one run to another."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from pytest_edueval.core.errors import UsageError
from pytest_edueval.formats.writing import csv_text
from pytest_edueval.report import comparison as tables
from pytest_edueval.report.changes import Changes
from pytest_edueval.report.document import Block, Remarks, as_markdown, as_terminal, show
from pytest_edueval.report.grid import screen_width
from pytest_edueval.report.page import write_view
from pytest_edueval.report.text import printable
from pytest_edueval.report.view import View
from pytest_edueval.results.loading import SavedRun, load_run
from pytest_edueval.results.pairing import pair_benchmarks

_MOST_ITEMS = 50


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("compare", help="show what changed from run A to run B, item by item")
    parser.add_argument("a", type=Path, metavar="A", help="the earlier run, or a baseline file")
    parser.add_argument("b", type=Path, nargs="?", metavar="B", help="the later run")
    parser.add_argument(
        "--benchmarks",
        nargs=2,
        metavar=("FIRST", "SECOND"),
        help="compare these two benchmarks on the same items; B then defaults to A",
    )
    parser.add_argument("--format", choices=("terminal", "markdown", "csv"), default="terminal")
    parser.add_argument(
        "--all", action="store_true", help="show every metric, breakdown and changed item"
    )
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write the page")
    return parser


def run(options: Namespace) -> int:
    a, b = _two_runs(options)
    view = View(b, a)
    changes = view.changes
    assert changes
    if not changes.comparison.shared:
        why = "".join(f"\n  {sentence}" for sentence in changes.caveats)
        first, second = options.benchmarks or (options.a, options.b)
        raise UsageError(f"{first} and {second} have no scored item in common.{why}")
    if options.html:
        write_view(view, options.html)
    if options.format == "csv":
        show(csv_text(tables.difference_rows(changes.comparison)))
        for sentence in changes.caveats:
            print(printable(f"note: {sentence}"), file=sys.stderr)
    elif options.format == "markdown":
        show(as_markdown(_blocks(changes, options.all, None)))
    else:
        width = screen_width()
        show(as_terminal(_blocks(changes, options.all, width), width))
    return 0


def _two_runs(options: Namespace) -> tuple[SavedRun, SavedRun]:
    if not (options.b or options.benchmarks):
        raise UsageError("name a second run, or two benchmarks with --benchmarks FIRST SECOND.")
    a = load_run(options.a)
    b = load_run(options.b) if options.b else a
    if options.benchmarks:
        first, second = options.benchmarks
        return pair_benchmarks(a, first, b, second)
    return a, b


def _blocks(changes: Changes, everything: bool, width: int | None) -> Iterator[Block]:
    first, second = changes.labels
    yield Remarks((f"A: {first}", f"B: {second}", *(f"note: {s}" for s in changes.caveats)))
    shown = tables.compared_scopes(changes.comparison, side_views=everything)
    yield from tables.change_blocks(changes, shown, in_full=everything)
    most = None if everything else _MOST_ITEMS
    yield from tables.item_blocks_with_questions(changes, most=most, width=width)
