"""What a saved item's log-probabilities say about its options."""

import math
from collections.abc import Sequence

from pytest_edueval.core.records import Outcome, Record
from pytest_edueval.results.lines import NO_CHANCE, Line

LOGPROB_DIGITS = 3
"""An exported baseline keeps this many decimals of a log-probability."""


def has_options(record: Record) -> bool:
    """Whether it has the log-probabilities of several options."""
    return len(record.logprobs or ()) > 1


def same_logprobs(a: Sequence[float] | None, b: Sequence[float] | None) -> bool:
    """Whether they are equal, to the digits that an exported baseline keeps."""
    first, second = ([round(each, LOGPROB_DIGITS) for each in side or ()] for side in (a, b))
    return first == second


def option_kl(baseline: Sequence[float] | None, candidate: Sequence[float] | None) -> float | None:
    """KL(baseline ‖ candidate) in nats, from the log-probabilities of one item's options.

    It is None if either has none, or if the candidate lacks one that the baseline has, as when a
    server lists only its likeliest tokens.
    """
    if not baseline or not candidate or len(baseline) != len(candidate) or len(baseline) < 2:
        return None
    if same_logprobs(baseline, candidate):
        return 0.0
    listed = [place for place, logprob in enumerate(baseline) if logprob > NO_CHANCE]
    if not listed or any(candidate[place] <= NO_CHANCE for place in listed):
        return None
    p, q = _normalised(baseline), _normalised(candidate)
    return max(0.0, math.fsum(math.exp(p[place]) * (p[place] - q[place]) for place in listed))


def key_position(line: Line) -> int | None:
    """Which of an item's log-probabilities is the right option's, if its line tells.

    It serves to draw items well, so a wrong guess costs time and changes no verdict.
    """
    logprobs, target = line.get("logprobs", []), line["target"]
    if len(logprobs) < 2:
        return None
    if line["outcome"] == Outcome.RIGHT:
        return logprobs.index(max(logprobs))
    letters = [chr(ord("A") + place) for place in range(len(logprobs))]
    for names in (letters, range(len(logprobs)), line.get("options", [])[: len(logprobs)]):
        if target in names:
            return list(names).index(target)
    return None


def margin(logprobs: Sequence[float], position: int | None) -> float:
    """How far the right option's log-probability is from the best other's, either way.

    Where the right option is not known, it is the gap between the best two.
    """
    if position is None or position >= len(logprobs):
        position = logprobs.index(max(logprobs))
    return abs(logprobs[position] - max([*logprobs[:position], *logprobs[position + 1 :]]))


def _normalised(logprobs: Sequence[float]) -> list[float]:
    top = max(logprobs)
    total = math.log(math.fsum(math.exp(each - top) for each in logprobs))
    return [each - top - total for each in logprobs]
