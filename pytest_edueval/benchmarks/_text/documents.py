"""The documents of a user's text file, and the default ones from WikiText-2."""

import re
from pathlib import Path
from typing import Any

from pytest_edueval.core.errors import DataError, DataUnavailable, explain, require_extra, some
from pytest_edueval.core.hashing import draw
from pytest_edueval.data.paths import missing_path
from pytest_edueval.data.tables import read_records, read_table
from pytest_edueval.data.text import read_text

_COLUMN = "text"
_WIKITEXT = "EleutherAI/wikitext_document_level"
_WIKITEXT_TEST = "wikitext-2-raw-v1/*test*"
# About 16,000 tokens. Faults of position show only after some hundreds of tokens.
_PASSAGES, _PASSAGE_CHARACTERS = 32, 2000
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".docx", ".pdf", ".arrow")
_PACKED = (".zip", ".bz2", ".xz", ".zst", ".7z", ".tar", ".tgz")

Rows = list[tuple[str, dict[str, Any]]]
"""Each row's cells by column, after words for where it stands."""


def read_documents(path: Path) -> list[str]:
    """A plain file is one document, and a table has one in each row. Line ends become `\\n`."""
    if not path.is_file():
        raise DataError(f"the text file {missing_path(path)}")
    rows = _read_rows(path)
    found = [read_text(path)] if rows is None else [_text_in(path, *row) for row in rows]
    documents = [re.sub(r"\r\n?", "\n", document) for document in found]
    if not any(map(str.strip, documents)):
        raise DataError(f"{path} has no text.")
    return documents


def default_documents(data: Path | None) -> list[str]:
    """A passage from each of some articles of WikiText-2's test set, the same in every run."""
    folder = data / "hub" / _WIKITEXT if data else _download_wikitext()
    files = sorted(folder.glob(_WIKITEXT_TEST))
    pages = [cells.get("page", "") for file in files for _, cells in _read_rows(file) or ()]
    long = [page for page in pages if len(page) >= 2 * _PASSAGE_CHARACTERS]
    if not long:
        raise DataUnavailable(
            f"WikiText-2's test set is not at {folder / _WIKITEXT_TEST}. Name a text file instead."
        )
    return [_passage(page) for page in sorted(long, key=draw)[:_PASSAGES]]


def _passage(page: str) -> str:
    """It starts with a paragraph, and ends with a whole word."""
    starts = [0, *(found.end() for found in re.finditer("\n", page[:-_PASSAGE_CHARACTERS]))]
    start = starts[draw(page, "start") % len(starts)]
    return page[start : start + _PASSAGE_CHARACTERS].rpartition(" ")[0].strip()


def _download_wikitext() -> Path:
    require_extra("hub", "huggingface_hub", error=DataUnavailable)
    from huggingface_hub import snapshot_download

    try:
        folder = snapshot_download(_WIKITEXT, repo_type="dataset", allow_patterns=_WIKITEXT_TEST)
    except Exception as error:  # the Hub's client raises those of whichever HTTP library it uses
        cause = explain(error).splitlines()[0]
        raise DataUnavailable(
            f"cannot download {_WIKITEXT} from the Hugging Face Hub ({cause}). "
            "Name a text file instead."
        ) from None
    return Path(folder)


def _read_rows(path: Path) -> Rows | None:
    """None for a file that its name does not mark as a table."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".json", ".jsonl", ".ndjson"):
        return read_records(path)
    if suffix in (".csv", ".tsv"):
        return _delimited_rows(path)
    if suffix == ".parquet":
        return _parquet_rows(path)
    if suffix in _PACKED:
        raise DataError(f"{path}: unpack it first. Only gzip is unpacked here.")
    if suffix in _NOT_TEXT:
        raise DataError(f"{path}: save it as plain text, CSV, JSON Lines or Parquet.")
    return None


def _delimited_rows(path: Path) -> Rows:
    table = read_table(path, trim=False).rows
    header = table[0][1] if table else []
    rows = []
    for line, cells in table[1:]:
        if any(cells[len(header) :]):
            raise DataError(
                f"{path}, line {line}: this row has more cells than the header. The header "
                "must be the first line, and a text that holds a separator must be in quotes."
            )
        rows.append((f"line {line}", dict(zip(header, cells, strict=False))))
    return rows


def _parquet_rows(path: Path) -> Rows:
    require_extra("hub", "pyarrow", error=DataUnavailable)
    import pyarrow.parquet

    try:
        rows = pyarrow.parquet.read_table(path).to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(f"{path}: this is not readable Parquet ({error}).") from None
    return [(f"row {number}", row) for number, row in enumerate(rows, 1)]


def _text_in(path: Path, place: str, cells: dict[str, Any]) -> str:
    named = [value for name, value in cells.items() if name.strip().casefold() == _COLUMN]
    if len(named) != 1:
        raise DataError(
            f"{path}, {place}: a table needs one column called {_COLUMN!r}, and this has "
            f"{some(map(repr, cells))}. To score the whole file as it is, end its name in .txt."
        )
    if not isinstance(named[0], str | None):
        raise DataError(f"{path}, {place}: {_COLUMN!r} must be a string.")
    return named[0] or ""
