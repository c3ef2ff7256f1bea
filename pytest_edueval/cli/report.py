"""`edueval report`: saved runs as one page, or as a summary for a pull request."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from pytest_edueval.report.document import show
from pytest_edueval.report.markdown import view_summary
from pytest_edueval.report.page import write_view
from pytest_edueval.report.rendering import write_report
from pytest_edueval.report.series import open_runs
from pytest_edueval.report.text import printable
from pytest_edueval.report.view import series_view
from pytest_edueval.results.loading import load_run

_PAGE = Path("edueval-report.html")


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("report", help="write saved runs as one HTML page, or as Markdown")
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN", help="the latest is shown in full"
    )
    parser.add_argument(
        "--baseline",
        type=Path,
        metavar="RUN",
        help="what to compare the latest run with (default: its own baseline, else the first run)",
    )
    parser.add_argument("--format", choices=("html", "markdown"))
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help=f"default: {_PAGE}, or standard output for Markdown",
    )
    return parser


def run(options: Namespace) -> int:
    baseline = load_run(options.baseline) if options.baseline else None
    view = series_view(open_runs(options.runs), baseline)
    if view.baseline_warning:
        print(printable(f"note: {view.baseline_warning}."), file=sys.stderr)
    out: Path | None = options.out
    if (options.format or ("markdown" if out and out.suffix == ".md" else "html")) == "html":
        write_view(view, out or _PAGE)
        show(f"{out or _PAGE}\n")
    elif out:
        write_report(out, view_summary(view))
    else:
        show(view_summary(view))
    return 0
