"""`edueval report`: saved runs as one page, or as a summary for a pull request."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from pytest_edueval.core.errors import DataError
from pytest_edueval.report.document import show
from pytest_edueval.report.markdown import run_summary
from pytest_edueval.report.overview import overview_of
from pytest_edueval.report.page import write_page
from pytest_edueval.report.rendering import write_report
from pytest_edueval.report.text import printable
from pytest_edueval.results.loading import SavedRun, load_run

_PAGE = Path("edueval-report.html")


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("report", help="write saved runs as one HTML page, or as Markdown")
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN", help="oldest first; the last is shown in full"
    )
    parser.add_argument(
        "--baseline",
        type=Path,
        metavar="RUN",
        help="what to compare the last run with (default: its own baseline, else the first RUN)",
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
    runs = [load_run(path) for path in options.runs]
    baseline = load_run(options.baseline) if options.baseline else _usual_baseline(runs)
    out: Path | None = options.out
    if (options.format or ("markdown" if out and out.suffix == ".md" else "html")) == "html":
        write_page(runs, out or _PAGE, baseline)
        show(f"{out or _PAGE}\n")
    elif out:
        write_report(out, run_summary(runs[-1], baseline))
    else:
        show(run_summary(runs[-1], baseline))
    return 0


def _usual_baseline(runs: Sequence[SavedRun]) -> SavedRun | None:
    """The one that judged the last run's gates, if it is still there; or else the first run."""
    if recorded := overview_of(runs[-1]).about.baseline:
        with suppress(DataError):
            baseline = load_run(recorded.path)
            if baseline.model == recorded.model:
                return baseline
        moved = f"the baseline is no longer at {recorded.path}. Name it with --baseline."
        print(printable(f"note: {moved}"), file=sys.stderr)
    return runs[0] if len(runs) > 1 else None
