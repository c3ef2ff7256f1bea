"""`edueval irt`: make, try and examine the item banks of adaptive tests."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from pytest_edueval.cli.irt import fit, inspect, simulate


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("irt", help="fit, simulate and inspect item banks for adaptive tests")
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    for action in (fit, simulate, inspect):
        action.add_parser(actions.add_parser).set_defaults(action=action.run)
    return parser


def run(options: Namespace) -> int:
    options.action(options)
    return 0
