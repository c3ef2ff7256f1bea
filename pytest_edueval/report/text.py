"""Values as text that is safe to print."""

import re

from pytest_edueval.core.metrics import Metric
from pytest_edueval.results.scores import Estimate

# A reply must not be able to move the cursor, recolour the screen or reorder a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def value_text(value: float, metric: Metric | None) -> str:
    return f"{value:.1%}" if metric and metric.is_rate else f"{value:.4g}"


def interval_text(estimate: Estimate, metric: Metric | None) -> str:
    if estimate.low is None or estimate.high is None:
        return ""
    return " to ".join(value_text(end, metric).rstrip("%") for end in (estimate.low, estimate.high))


def duration_text(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
