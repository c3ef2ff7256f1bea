"""Making `--lf` and `--stepwise` remember a failed gate as they do a failed test."""

from collections.abc import Collection

import pytest

from pytest_edueval.plugin.compat import LAST_FAILED

# The node ids of the items of the last run that judged gates, if one of them failed.
_GATED_ITEMS = "edueval/items-of-failed-gates"


def restart_stepwise(config: pytest.Config) -> None:
    """After a failed gate, `--stepwise` must not skip its items as passed."""
    stepwise = config.getoption("stepwise", False) or config.getoption("stepwise_skip", False)
    if stepwise and hasattr(config, "cache") and config.cache.get(_GATED_ITEMS, None):
        config.option.stepwise_reset = True


def remember(
    config: pytest.Config,
    items: Collection[str],
    failed_items: Collection[str],
    *,
    gates_failed: bool | None,
) -> None:
    """Update what `--lf` will run. Call it after pytest has saved its own failures.

    A gate is no test that could be selected, so its items are run again in its place.

    Args:
        config: That of the process that judged the gates.
        items: The node ids of the run's items.
        failed_items: Those that pytest remembers by itself.
        gates_failed: None if no gate was judged, which leaves an earlier failure standing.
    """
    if not hasattr(config, "cache"):
        return
    before = config.cache.get(_GATED_ITEMS, [])
    now = before
    if gates_failed is not None:
        now = sorted(items) if gates_failed else []
    if not (before or now):
        return
    config.cache.set(_GATED_ITEMS, now)
    stale = set(before).difference(failed_items)
    failed = [nodeid for nodeid in config.cache.get(LAST_FAILED, {}) if nodeid not in stale]
    # If items failed, the next run is for them. Its gates fail, as they are partial.
    failed += [] if failed_items else now
    config.cache.set(LAST_FAILED, dict.fromkeys(failed, True))
