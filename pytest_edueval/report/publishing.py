"""The reports that a run writes once it is saved."""

import os
from pathlib import Path

from pytest_edueval.core.errors import SaveError
from pytest_edueval.results.loading import load_run


def publish(folder: Path, page: Path | None, baseline: str | None) -> None:
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    if not (summary or page):
        return
    run, before = load_run(folder), load_run(Path(baseline)) if baseline else None
    try:
        if summary:
            from pytest_edueval.report.markdown import run_summary

            with Path(summary).open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(run_summary(run, before))
        if page:
            from pytest_edueval.report.page import write_page

            write_page([run], page, before)
    except OSError as error:
        raise SaveError(f"cannot write {error.filename}: {error.strerror}.") from error
