"""Noticing rows of a local MMLU that are not the published ones.

A spreadsheet that opens and saves a file turns `1/6` into `6-Jan`, and `-x + 1` into `#NAME?`.
`digests.txt` has a short digest of every published row. measurements/mmlu_digests.py writes it.
"""

import re
import warnings
from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import Path

from pytest_edueval.core.errors import DataWarning, some

DIGEST_LENGTH = 4
_CONVERTED = re.compile(r"#(?:NAME\?|VALUE!|REF!|DIV/0!)|\d\d?-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d")


def row_digest(cells: Sequence[str]) -> str:
    """24 bits of a hash of a row's cells. Their white space does not count."""
    text = "\0".join(" ".join(cell.split()) for cell in cells)
    return b64encode(sha256(text.encode(errors="replace")).digest()).decode()[:DIGEST_LENGTH]


def note_changed_rows(path: Path, rows: Mapping[int, Sequence[str]]) -> None:
    """Warn of a file's rows, given by line, that differ from the published ones.

    A file that is mostly other rows is someone's own data. Then only converted cells are named.
    """
    published = _published().get(path.stem, frozenset())
    changed = {line: cells for line, cells in rows.items() if row_digest(cells) not in published}
    converted = {
        line: f'line {line} ("{cell}")'
        for line, cells in changed.items()
        for cell in filter(_CONVERTED.fullmatch, cells)
    }
    places = list(converted.values())
    if 2 * len(changed) < len(rows):
        places += [f"line {line}" for line in changed if line not in converted]
    if places:
        note = (
            f"{path} differs from the published MMLU in {some(places)}. A spreadsheet changes "
            "cells such as 1/6 when it saves a file, so take a fresh copy"
        )
        warnings.warn(DataWarning(note), stacklevel=1)


@cache
def _published() -> dict[str, frozenset[str]]:
    """The digests of each file's rows, by the file's name without its suffix."""
    text = files(__package__).joinpath("digests.txt").read_text(encoding="utf-8")
    pairs = (line.split() for line in text.splitlines() if not line.startswith("#"))
    return {name: frozenset(re.findall("." * DIGEST_LENGTH, digests)) for name, digests in pairs}
