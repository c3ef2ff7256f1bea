"""lm-eval's names, as our scopes and gates can spell them."""

import re

from pytest_edueval.core.metrics import FROM_OUTCOMES

# A run computes these itself, for every benchmark.
_TAKEN = {*FROM_OUTCOMES, "ability", "n", "total", "errors", "skipped", "unfinished"}


def scope_name(name: str) -> str:
    """The name of a task, a group or a tag."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def metric_name(key: str, filter_name: str | None = None) -> str:
    """The name of a metric. The filter is given only where a task has several."""
    name = key if filter_name is None else f"{key}_{filter_name}"
    name = re.sub(r"\W", "_", name.replace("@", "_at_"))
    return f"task_{name}" if name in _TAKEN else name
