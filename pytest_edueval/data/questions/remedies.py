"""Refusals that a setting can lift, and finding out which settings do."""

import json
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

from pytest_edueval.core.errors import DataError

Remedy = Mapping[str, object]
"""New values for some of the benchmark's settings."""

_Read = Callable[[Remedy], object]

_MOST_OFFERED = 5
_MOST_STEPS = 5


class Refusal(DataError):
    """A file cannot be read with the present settings, but might be with others.

    Readers raise it, and `with_remedies` turns it into the error that the user sees.

    Attributes:
        choices: Readings among which only the user can choose. All that work are offered.
        guesses: Readings in order of likelihood. The first that works is offered.
    """

    def __init__(
        self, problem: str, choices: Sequence[Remedy] = (), guesses: Sequence[Remedy] = ()
    ) -> None:
        super().__init__(problem)
        self.choices = choices
        self.guesses = guesses


def with_remedies(refusal: Refusal, benchmark: str, read: _Read) -> DataError:
    """The refusal, followed by options that get the file read, each whole and ready to paste.

    `read` tries the file with some settings changed, and raises `DataError` if it fails.
    """
    working = list(islice(_working(refusal, {}, read, _MOST_STEPS), _MOST_OFFERED))
    if not working and refusal.choices and (fault := _next_fault(refusal, read)):
        return DataError(f"{refusal} {fault}")
    if not working:
        return DataError(
            f"{refusal} Any other shape can be made into rows in a test file: "
            f'questions([{{"question": ..., "answer": ...}}, ...], name="{benchmark}")'
        )
    lead = "If this is what you mean, use" if refusal.guesses else "Or use"
    options = " or ".join(as_options(benchmark, remedy) for remedy in working)
    return DataError(f"{refusal} {lead} {options}")


def as_options(benchmark: str, remedy: Remedy) -> str:
    """A remedy as it is typed after `pytest` in a shell."""
    assignments = (f"{benchmark}.{key}={_typed(value)}" for key, value in remedy.items())
    return " ".join(f"--edueval-set {shlex.quote(each)}" for each in assignments)


def _working(refusal: Refusal, so_far: Remedy, read: _Read, steps: int) -> Iterator[Remedy]:
    for choice in refusal.choices:
        if (remedy := {**so_far, **choice}) != so_far:
            yield from _completed(remedy, read, steps)
    for guess in refusal.guesses:
        if completed := list(islice(_completed({**so_far, **guess}, read, steps), _MOST_OFFERED)):
            yield from completed
            return


def _next_fault(refusal: Refusal, read: _Read) -> str:
    """What else is wrong with the file, where that keeps the first choice from working."""
    try:
        read(refusal.choices[0])
    except Refusal:
        return ""
    except DataError as error:
        return f"A setting could get past that, once this is mended too: {error}"
    return ""


def _completed(remedy: Remedy, read: _Read, steps: int) -> Iterator[Remedy]:
    """The remedy if it is enough, or else with whatever the next refusals need."""
    try:
        read(remedy)
    except Refusal as refusal:
        if steps > 1:
            yield from _working(refusal, remedy, read, steps - 1)
    except DataError:
        return
    else:
        yield remedy


def _typed(value: object) -> str:
    """The command line reads a value as JSON if it can, and as text if not."""
    is_plain = isinstance(value, str) and value.isprintable() and not value.startswith(('"', "["))
    if is_plain and value not in ("", "null", "true", "false"):
        return str(value)
    return json.dumps(value, ensure_ascii=False)
