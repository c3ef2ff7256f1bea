"""What a saved item's log-probabilities say about its options."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pytest_edueval.core.records import Outcome, Record
from pytest_edueval.results.lines import NO_CHANCE, Line

LOGPROB_DIGITS = 3
"""An exported baseline keeps this many decimals of a log-probability."""
_WIDEST_MARGIN = 20.0


class Options(NamedTuple):
    """What is known of an item's options, without their text."""

    key: int | None = None
    """The position of the right one."""
    lengths: tuple[int, ...] = ()
    """Of each, in characters, if its own text was scored."""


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


def options_of(line: Line) -> Options:
    """What a line tells of its options. A wrong guess only makes early stop slower."""
    logprobs, target = line.get("logprobs", []), line["target"]
    texts = line.get("options", [])[: len(logprobs)]
    if len(logprobs) < 2:
        return Options()
    if "continuation" in line and target in texts:
        return Options(texts.index(target), tuple(max(1, len(str(text))) for text in texts))
    if line["outcome"] == Outcome.RIGHT:
        return Options(logprobs.index(max(logprobs)))
    letters = [chr(ord("A") + place) for place in range(len(logprobs))]
    for names in (letters, range(len(logprobs)), texts):
        if target in names:
            return Options(list(names).index(target))
    return Options()


def margin(record: Record, options: Options) -> float | None:
    """The lead of the right option's log-probability over the best other's, if it has options.

    Where the right option is not known, it is the gap between the best two, signed by the outcome.
    """
    rounded = [round(each, LOGPROB_DIGITS) for each in record.logprobs or ()]
    lengths = options.lengths or [1] * len(rounded)
    scores = [logprob / length for logprob, length in zip(rounded, lengths, strict=False)]
    if len(scores) < 2:
        return None
    if options.key is None or options.key >= len(scores):
        second, best = sorted(scores)[-2:]
        lead = best - second if record.outcome is Outcome.RIGHT else second - best
    else:
        own = scores.pop(options.key)
        lead = own - max(scores)
    # A server leaves out unlikely options, and a lead over those has no known size.
    return min(max(lead, -_WIDEST_MARGIN), _WIDEST_MARGIN)


def _normalised(logprobs: Sequence[float]) -> list[float]:
    top = max(logprobs)
    total = math.log(math.fsum(math.exp(each - top) for each in logprobs))
    return [each - top - total for each in logprobs]
