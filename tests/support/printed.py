"""Comparing the output that a page shows with what its command printed."""

import re

_RULE = re.compile(r"(?<!\S)[=_─-]+(?!\S)")
_CHANGING = re.compile(r"\b\d+\.\d+s\b( \(\d+:\d+:\d+\))?|\d{8}-\d{6}")
_DECIMAL = re.compile(r"(\d+\.\d+)")


def first_missing_line(shown, printed):
    """None if all shown lines were printed, in order. `...` stands for lines, or ends a line."""
    remaining = map(_normalised, printed.splitlines())
    for line in shown.splitlines():
        wanted = _normalised(line)
        if wanted not in ("", "...") and not any(_agrees(wanted, each) for each in remaining):
            return line
    return None


def _normalised(line):
    """Without what depends on the terminal's width or on the clock."""
    return " ".join(_CHANGING.sub("TIME", _RULE.sub("", line)).split())


def _agrees(shown, printed):
    """Another processor may round a figure's last digit the other way."""
    if shown.endswith("..."):
        return printed.startswith(shown.removesuffix("..."))
    ours, theirs = _DECIMAL.split(shown), _DECIMAL.split(printed)
    return ours[::2] == theirs[::2] and all(
        abs(float(a) - float(b)) < 1.5 * 10 ** -len(a.partition(".")[2])
        for a, b in zip(ours[1::2], theirs[1::2], strict=True)
    )
