"""The command line: one subcommand a module, each with `add_parser` and `run`."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from importlib import metadata
from io import TextIOWrapper
from typing import Any, NoReturn

from pytest_edueval.cli import (
    cache,
    compare,
    drift,
    export,
    fetch,
    importing,
    init,
    irt,
    leaderboard,
    listing,
    merge,
    prompts,
    report,
    show,
    sweep,
)
from pytest_edueval.core.errors import EduevalError, UsageError
from pytest_edueval.report.text import printable

_COMMANDS = (
    init,
    listing,
    show,
    fetch,
    report,
    compare,
    drift,
    leaderboard,
    sweep,
    merge,
    export,
    importing,
    prompts,
    cache,
    irt,
)
_FAILED, _USAGE_ERROR = 1, 4  # as pytest has them
_BROKEN_PIPE = 141  # as a shell has it


class _Parser(argparse.ArgumentParser):
    """It takes no abbreviations, which the next new option could make ambiguous."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        self.exit(_USAGE_ERROR, f"{self.prog}: {message}\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="edueval", description="Everything around a run. To run a benchmark, use pytest."
    )
    parser.add_argument("--version", action="version", version=metadata.version("pytest-edueval"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in _COMMANDS:
        command.add_parser(commands.add_parser).set_defaults(run=command.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an ASCII terminal must not end it
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_note
            return int(options.run(options))
    except EduevalError as error:
        print(printable(f"edueval: {error}"), file=sys.stderr)
        return _USAGE_ERROR if isinstance(error, UsageError) else _FAILED
    except BrokenPipeError:  # never 0: the lines that nobody read may have been a failed gate
        return _BROKEN_PIPE


def _show_note(message: Warning | str, *_: object, **__: object) -> None:
    print(printable(f"note: {message}"), file=sys.stderr)
