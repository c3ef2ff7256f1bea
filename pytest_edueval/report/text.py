"""Values as text that is safe to print."""

import json
import re

from rich.cells import cell_len, set_cell_size

from pytest_edueval.core.metrics import Metric
from pytest_edueval.results.scores import Estimate

# A reply must not be able to move the cursor, recolour the screen or reorder a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def value_text(value: float, metric: Metric | None) -> str:
    if metric and metric.is_rate:
        return f"{value:.1%}"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"


def interval_text(estimate: Estimate, metric: Metric | None) -> str:
    if estimate.low is None or estimate.high is None:
        return ""
    return " to ".join(value_text(end, metric).rstrip("%") for end in (estimate.low, estimate.high))


def duration_text(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def one_line(text: str, most: int | None = None) -> str:
    """Printable text without line breaks, and at most `most` columns wide."""
    text = printable(" ".join(text.split()))
    if most is None or cell_len(text) <= most:
        return text
    return f"{set_cell_size(text, most - 3).rstrip()}..."


def estimate_text(estimate: Estimate, metric: Metric | None) -> str:
    """The value, after `~` if it is estimated, or `>=` if it is only a lower bound."""
    mark = ">=" if estimate.lower_bound else "~" if estimate.estimated else ""
    return mark + value_text(estimate.value, metric)


def change_text(change: float, metric: Metric | None) -> str:
    """A change of a rate is in percentage points."""
    if abs(change) < 1e-12:
        return "0"
    return f"{change * 100:+.2f}" if metric and metric.is_rate else f"{change:+.3g}"


def p_text(p: float | None) -> str:
    if p is None:
        return ""
    return "<0.0001" if p < 0.0001 else f"{p:.4f}" if p < 0.1 else f"{p:.2f}"


def answer_text(value: object) -> str:
    """An answer or a target, which may be any JSON value."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
