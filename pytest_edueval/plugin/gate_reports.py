"""Gates as test cases, so that they reach the terminal, JUnit XML and the exit status."""

from typing import Any

import pytest

from pytest_edueval.results.gates import GateResult

GATES = "edueval-gates"


def report_gate(config: pytest.Config, gate: GateResult, *, inconclusive_passes: bool) -> None:
    hook, name = config.hook, f"gate[{gate.gate}]"
    nodeid, location = f"{GATES}::{name}", (GATES, None, name)
    verdict: tuple[Any, Any] = ("failed", gate.reason)
    if gate.verdict == "passed":
        verdict = ("passed", None)
    elif not gate.fails_run(inconclusive_passes=inconclusive_passes):
        verdict = ("skipped", (GATES, 0, f"Skipped: {gate.reason}"))
    properties: list[tuple[str, object]] = [("verdict", gate.verdict), ("reason", gate.reason)]
    hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
    when: Any
    outcome: Any
    for when in ("setup", "call", "teardown"):
        outcome, longrepr = verdict if when == "call" else ("passed", None)
        report = pytest.TestReport(
            nodeid, location, {}, outcome, longrepr, when, user_properties=properties
        )
        hook.pytest_runtest_logreport(report=report)
    hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)
