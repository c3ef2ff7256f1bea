"""Every use of a private name of pytest or xdist, so that an upgrade has one file to check."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace
from typing import Any

import pytest
from _pytest.assertion import util as assertion_util
from _pytest.mark.expression import Expression as Expression  # nothing public evaluates -k early
from _pytest.runner import runtestprotocol
from _pytest.skipping import evaluate_skip_marks

LAST_FAILED = "cache/lastfailed"
"""The key in pytest's cache of the node ids that `--lf` runs."""


class ModuleWithoutSource(pytest.Module):
    """A test module that a subclass builds in `build`, in place of importing a file."""

    def build(self) -> ModuleType:
        """The module. It is asked for once."""
        raise NotImplementedError

    def _getobj(self) -> ModuleType:
        return self.build()


def fixture_definitions(node: pytest.Item, name: str) -> Sequence[pytest.FixtureDef[Any]]:
    """The definitions of a fixture that a test uses. The last overrides the others."""
    info = getattr(node, "_fixtureinfo", None)
    return info.name2fixturedefs.get(name, ()) if info else ()


def visible_fixtures(node: pytest.Item, name: str) -> Sequence[pytest.FixtureDef[Any]]:
    """The definitions of a fixture that a test could use."""
    return node.session._fixturemanager.getfixturedefs(name, node) or ()


def rewrites_assertions(function: Any) -> bool:
    """Whether pytest rewrote a function's module, so that `python -O` leaves its assertions."""
    return "@pytest_ar" in function.__globals__


def will_be_skipped(node: pytest.Item) -> bool:
    """Whether a `skip` or `skipif` mark applies. It raises on a bad condition."""
    return evaluate_skip_marks(node) is not None


def run_unreported(node: pytest.Item) -> list[pytest.TestReport]:
    """Run a test as the session's last, and return its reports without logging them."""
    return runtestprotocol(node, log=False, nextitem=None)


def forget_exception(call: pytest.CallInfo[None]) -> None:
    """Make a phase count as passed: no traceback is built, and `--pdb` does not open."""
    call.excinfo = None


def force_outcome(report: pytest.TestReport, outcome: Any) -> None:
    """Set a report's outcome, whatever an xfail mark or another plugin made of it."""
    report.outcome = outcome
    vars(report).pop("wasxfail", None)
    if outcome == "passed":
        report.longrepr = None


def share_keywords(report: pytest.TestReport, earlier: pytest.TestReport) -> None:
    """pytest keeps a test's three reports to the end, and these are the largest part of each."""
    if report.keywords == earlier.keywords:
        vars(report)["keywords"] = earlier.keywords


def share_location(nodes: Sequence[pytest.Function]) -> None:
    """pytest would look the function up in its source file for each of these, its tests."""
    if nodes:
        path, line, domain = nodes[0].location
        owner = domain.removesuffix(nodes[0].name)
        for node in nodes:
            node.location = path, line, owner + node.name


@contextmanager
def unexplained_comparisons() -> Iterator[None]:
    """Spare pytest the diff of a failed comparison that is never shown. No hook can decline it."""
    explain = getattr(assertion_util, "_reprcompare", None)
    assertion_util._reprcompare = None
    try:
        yield
    finally:
        assertion_util._reprcompare = explain


def set_paths(config: pytest.Config, paths: Sequence[str]) -> None:
    """Replace the paths and node ids that will be collected."""
    config.args = list(paths)


def show_paths(reporter: pytest.TerminalReporter, shown: bool) -> None:
    """Turn the file's name before a row of dots on or off."""
    reporter.showfspath = shown


def count_deselected(config: pytest.Config, nodeids: Sequence[str]) -> None:
    """Count tests as deselected in xdist's controller, which has only their ids."""
    if reporter := config.pluginmanager.get_plugin("terminalreporter"):
        stand_ins = (SimpleNamespace(nodeid=nodeid) for nodeid in nodeids)
        reporter.stats.setdefault("deselected", []).extend(stand_ins)


def append_test(session: pytest.Session, node: pytest.Item) -> None:
    """Give an xdist worker one more test, which the controller can then name by its position."""
    session.items.append(node)


def was_interrupted(worker: Any) -> bool:
    """Whether an xdist worker that is down ended on Ctrl-C."""
    return getattr(worker, "workeroutput", {}).get("exitstatus") == pytest.ExitCode.INTERRUPTED


def abandon(worker: Any) -> None:
    """Make xdist take a worker on another host for dead."""
    worker.channel.close()
