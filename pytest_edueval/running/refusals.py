"""Keeping what an earlier run left behind from standing for a run that was refused."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pytest_edueval.core.errors import EduevalError
from pytest_edueval.report.publishing import publish_refusal
from pytest_edueval.results.saved import mark_superseded
from pytest_edueval.running.options import Options


def mark_refused(options: Options, reason: str) -> None:
    """Say so on the page, and in the shard's folder, so that no merge takes its old content."""
    if options.shard and options.out:
        mark_superseded(options.out, reason)
    if options.html:
        publish_refusal(options.html, reason)


@contextmanager
def refusals_marked(options: Options) -> Iterator[None]:
    """Call `mark_refused` if this block raises one of our errors."""
    try:
        yield
    except EduevalError as error:
        with suppress(EduevalError):
            mark_refused(options, str(error))
        raise
