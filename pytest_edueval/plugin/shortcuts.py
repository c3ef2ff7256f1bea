"""Sparing pytest the work that is the same for every item of a test, or would be thrown away.

Together these are a third of an item's cost. None of them changes what a test or a report sees.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pytest
from _pytest.assertion import util  # no hook can decline to explain an assertion

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.items import Item


def share_location(nodes: Sequence[pytest.Function]) -> None:
    """pytest would look the function up in its source file for each of these, its tests."""
    if nodes:
        path, line, domain = nodes[0].location
        owner = domain.removesuffix(nodes[0].name)
        for node in nodes:
            node.location = path, line, owner + node.name


def hand_over(node: pytest.Item, item: Item, engine: Engine) -> dict[str, object] | None:
    """Give a test our fixtures' values, since pytest sets up only the arguments that it lacks.

    Returns the arguments, whose `attempt` is still to be filled in, or None if pytest must do the
    work. Any other fixture that asks for one of ours gets it from pytest in either case.
    """
    if not isinstance(node, pytest.Function) or node.config.getoption("setupshow", False):
        return None
    definitions = node._fixtureinfo.name2fixturedefs.get("attempt", ())
    if len(definitions) != 1 or definitions[0].func.__module__ != "pytest_edueval.plugin.entry":
        return None
    node.funcargs.update(item=item, attempt=None, edueval_engine=engine, request=node._request)
    return node.funcargs


@contextmanager
def unexplained_comparisons() -> Iterator[None]:
    """For a test whose failed assertion is only a score, and is never shown."""
    explain, util._reprcompare = util._reprcompare, None
    try:
        yield
    finally:
        util._reprcompare = explain
