"""A run as a baseline to commit: outcomes and scores, without questions or replies."""

import warnings
from pathlib import Path

from pytest_edueval.core.errors import DataWarning, UsageError
from pytest_edueval.core.records import Outcome
from pytest_edueval.formats.writing import write_files
from pytest_edueval.results.baseline_file import BASELINE, baseline_text
from pytest_edueval.results.loading import SavedRun


def export(run: SavedRun, out: Path) -> list[Path]:
    """Write the baseline file of a finished run, and return its path."""
    if run.status != "finished":
        raise UsageError(f"{run.path} did not finish (it is {run.status}), so it is no baseline.")
    errors = sum(record.outcome is Outcome.ERROR for record in run.records.values())
    if flaw := f"has an error for {errors:,} of its items" if errors else run.shortfall:
        warning = f"{run.path} {flaw}. A drop gate refuses a baseline without every selected item"
        warnings.warn(warning, DataWarning, stacklevel=2)
    if not run.lines:
        return write_files(out, {})
    return write_files(out, {BASELINE: baseline_text(run.results, run.lines, run.options)})
