"""`edueval merge`: join a run's shards, judge its gates, and exit as pytest would."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from pytest_edueval.core.given import Given
from pytest_edueval.report.closing import closing_lines
from pytest_edueval.report.text import printable
from pytest_edueval.results.loading import load_run
from pytest_edueval.running.configuration import load_options
from pytest_edueval.running.merging import merge_shards
from pytest_edueval.running.options import Options
from pytest_edueval.running.refusals import refusals_marked
from pytest_edueval.running.verdict import exit_status


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("merge", help="join the shards of a run, and judge its gates")
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--gate", action="append", default=[], help="one more gate; repeatable")
    parser.add_argument("--baseline", metavar="RUN", help="default: the one the shards were given")
    parser.add_argument(
        "--require-complete", action="store_true", help="fail without a gate, or on a partial one"
    )
    parser.add_argument(
        "--baseline-allow",
        action="append",
        default=[],
        metavar="KEY",
        help="as --edueval-baseline-allow; repeatable",
    )
    parser.add_argument(
        "--task",
        action="append",
        metavar="FILE",
        help="a task file whose own function aggregates a metric; repeatable",
    )
    parser.add_argument("--html", type=Path, metavar="FILE", help="write the report page")
    return parser


def run(arguments: Namespace) -> int:
    options = _options(arguments)
    with refusals_marked(options):
        parts = [load_run(path) for path in arguments.runs]
        merged, verdict = merge_shards(parts, options)
    for text in closing_lines(merged, verdict.results, colour=Console().is_terminal):
        print(text)
    if verdict.folder:
        print(f"{len(merged.records):,} items of {len(parts)} shards are saved in {arguments.out}")
    for part in parts:
        if failed := part.results.get("failed_tests"):
            print(f"shard {part.results['shard']} had {failed:,} failing tests")
    for problem in verdict.problems:
        print(printable(problem))
    return exit_status(verdict)


def _options(arguments: Namespace) -> Options:
    """Of the project's keys, only those that find task files apply. The shards have the rest."""
    here = Path.cwd()
    return replace(
        load_options({"tasks": arguments.task}, here, only=("tasks", "data"), prefix="--"),
        out=arguments.out,
        html=arguments.html,
        typed=frozenset({"out"}),
        gates=tuple(Given(text, here, typed=True) for text in arguments.gate),
        require_complete=arguments.require_complete,
        baseline=Path(arguments.baseline) if arguments.baseline else None,
        baseline_allow=tuple(Given(key, here, typed=True) for key in arguments.baseline_allow),
    )
