"""A run as a baseline to commit: outcomes and scores, without questions or replies."""

from pathlib import Path

from pytest_edueval.core.errors import UsageError
from pytest_edueval.formats.writing import write_files
from pytest_edueval.results.baseline_file import BASELINE, baseline_text
from pytest_edueval.results.loading import SavedRun


def export(run: SavedRun, out: Path) -> list[Path]:
    if (status := run.results.get("status", "finished")) != "finished":
        raise UsageError(f"{run.path} did not finish (it is {status}), so it is no baseline.")
    return write_files(out, {BASELINE: baseline_text(run.results, run.lines)} if run.lines else {})
