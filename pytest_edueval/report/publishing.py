"""The reports that a run writes: a notice as it starts or is refused, and its page at the end."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_edueval.core.errors import SaveError
from pytest_edueval.report.rendering import is_page, render, write_report
from pytest_edueval.results.loading import load_run

if TYPE_CHECKING:  # most runs write no report, and need not import what draws one
    from pytest_edueval.report.view import View

STEP_SUMMARY = "GITHUB_STEP_SUMMARY"


def publish_refusal(page: Path, reason: str) -> None:
    """Replace the last run's page with one that says why this run was refused."""
    _publish_notice(page, "The run was refused", reason)


def publish_start(page: Path) -> None:
    """Replace the last run's page with one that stays only if this run never writes its own."""
    reason = "It is still going on, or it was stopped before it could write its results."
    _publish_notice(page, "The run has started and not finished", reason)


def _publish_notice(page: Path, headline: str, reason: str) -> None:
    """A file that is not one of our pages is left alone."""
    if is_page(page) or not page.exists():
        write_report(page, render("notice.html", title=headline, reason=reason))


def publish(folder: Path, page: Path | None, baseline: str | None) -> None:
    """Write a saved run's `page`, and its summary if GitHub Actions asks for one."""
    if page or os.environ.get(STEP_SUMMARY):
        from pytest_edueval.report.view import View

        publish_view(View(load_run(folder), load_run(Path(baseline)) if baseline else None), page)


def publish_view(view: "View", page: Path | None) -> None:
    """The same for any view."""
    summary = os.environ.get(STEP_SUMMARY)
    try:
        if summary:
            from pytest_edueval.report.markdown import view_summary

            with Path(summary).open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(view_summary(view))
        if page:
            from pytest_edueval.report.page import write_view

            write_view(view, page)
    except OSError as error:
        raise SaveError(f"cannot write {error.filename}: {error.strerror}.") from error
