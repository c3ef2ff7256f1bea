"""The command line: one subcommand a module, each with `add_parser` and `run`."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from importlib import metadata

from pytest_edueval.cli import (
    cache,
    compare,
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
)
from pytest_edueval.core.errors import EduevalError, UsageError
from pytest_edueval.report.text import printable

_COMMANDS = (
    init,
    listing,
    fetch,
    report,
    compare,
    leaderboard,
    merge,
    export,
    importing,
    prompts,
    cache,
    irt,
)
_FAILED, _USAGE_ERROR = 1, 4  # as pytest has them


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="edueval", description="Everything around a run. To run a benchmark, use pytest."
    )
    parser.add_argument("--version", action="version", version=metadata.version("pytest-edueval"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in _COMMANDS:
        command.add_parser(commands.add_parser).set_defaults(run=command.run)
    options = parser.parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_note
            return int(options.run(options))
    except EduevalError as error:
        print(printable(f"edueval: {error}"), file=sys.stderr)
        return _USAGE_ERROR if isinstance(error, UsageError) else _FAILED
    except BrokenPipeError:
        return 0


def _show_note(message: Warning | str, *_: object, **__: object) -> None:
    print(printable(f"note: {message}"), file=sys.stderr)
