"""`edueval compare`: what changed from one run to another."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from pytest_edueval.core.errors import UsageError
from pytest_edueval.formats.writing import csv_text
from pytest_edueval.report import comparison as tables
from pytest_edueval.report.document import Block, Heading, Remarks, as_markdown, as_terminal, show
from pytest_edueval.report.grid import screen_width
from pytest_edueval.report.overview import labels_of
from pytest_edueval.report.scopes import in_item_order
from pytest_edueval.report.text import printable
from pytest_edueval.results.loading import SavedRun, load_run
from pytest_edueval.results.paired import Comparison, compare_runs

_MOST_FLIPS = 50


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("compare", help="show what changed from run A to run B, item by item")
    parser.add_argument("a", type=Path, metavar="A", help="the earlier run, or a baseline file")
    parser.add_argument("b", type=Path, metavar="B")
    parser.add_argument("--format", choices=("terminal", "markdown", "csv"), default="terminal")
    parser.add_argument(
        "--all", action="store_true", help="show every metric, breakdown and flipped item"
    )
    return parser


def run(options: Namespace) -> int:
    a, b = load_run(options.a), load_run(options.b)
    comparison = compare_runs(a, b)
    if not comparison.differences:
        why = "".join(f"\n  {sentence}" for sentence in comparison.setup)
        raise UsageError(f"{options.a} and {options.b} have no scored item in common.{why}")
    if options.format == "csv":
        show(csv_text(tables.difference_rows(comparison)))
        for sentence in comparison.setup:
            print(printable(f"note: {sentence}"), file=sys.stderr)
    elif options.format == "markdown":
        show(as_markdown(_blocks(comparison, a, b, options.all, None)))
    else:
        width = screen_width()
        show(as_terminal(_blocks(comparison, a, b, options.all, width), width))
    return 0


def _blocks(
    comparison: Comparison, a: SavedRun, b: SavedRun, everything: bool, width: int | None
) -> Iterator[Block]:
    first, second = labels_of([a, b])
    yield Remarks((f"A: {first}", f"B: {second}", *(f"note: {s}" for s in comparison.setup)))
    shown = tables.compared_scopes(comparison, side_views=everything)
    yield tables.difference_grid(comparison, shown, in_full=everything)
    yield Remarks((*tables.LEGEND, *tables.findings(comparison)))
    for title, keys in (("wrong", comparison.newly_wrong), ("right", comparison.newly_right)):
        listed = in_item_order(keys)[: None if everything else _MOST_FLIPS]
        more = (
            f" (the first {len(listed)}; --all lists the rest)" if len(listed) < len(keys) else ""
        )
        if keys:
            yield Heading(f"Newly {title}: {len(keys):,}{more}")
            yield tables.flip_grid(listed, a, b, width)
