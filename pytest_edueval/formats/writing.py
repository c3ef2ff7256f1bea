"""Writing an export's files."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.files import write_atomically
from pytest_edueval.results.saved import RESULTS

_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def write_files(out: Path, texts: Mapping[str, str]) -> list[Path]:
    """Write each text under its name in the folder `out`. A single one may be `out` itself."""
    if not texts:
        raise UsageError("the run has nothing that this format holds.")
    is_file = out.suffix.lower() in (".json", ".jsonl", ".csv") and not out.is_dir()
    if is_file and len(texts) > 1:
        raise UsageError(f"this makes {len(texts)} files, so --out must name a folder, not {out}.")
    paths = [out] if is_file else [out / name for name in texts]
    for path, text in zip(paths, texts.values(), strict=True):
        if path.name in (RESULTS, "items.jsonl") and path.with_name(RESULTS).exists():
            raise UsageError(f"{path} belongs to a saved run. Choose another --out.")
        write_atomically(path, text)
    return paths


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading quote."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()


def unquote_cell(cell: str) -> str:
    """The text that `csv_text` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
