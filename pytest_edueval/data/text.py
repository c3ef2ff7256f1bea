"""Reading a file's text. Our own formats are UTF-8, and a user's file is in any usual encoding."""

import gzip
import math
import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_edueval.core.errors import DataError, DataWarning

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

# What editors and spreadsheets write. With a longer list, short files are misread.
_ENCODINGS = [
    *("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("gb18030", "big5", "cp932", "cp1252"),
]
_GZIP_START = b"\x1f\x8b"


@dataclass(frozen=True)
class Decoded:
    text: str
    guessed_encoding: str | None = None
    """None if the file is UTF-8 or has a byte order mark."""


def read_utf8(path: Path) -> str:
    """The text of a file in one of our own formats."""
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DataError(f"{path}, line {line}: this is not UTF-8. Save it as UTF-8.") from None


def read_text(path: Path) -> str:
    """The text of a user's file, with its own line ends. A guessed encoding is a `DataWarning`."""
    decoded = decode(read_bytes(path))
    if decoded is None:
        raise DataError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    if decoded.guessed_encoding:
        note = f"read as {decoded.guessed_encoding}. If its text looks wrong, save it as UTF-8"
        warnings.warn(DataWarning(f"{path.name}: {note}"), stacklevel=2)
    return decoded.text


def read_bytes(path: Path, most: int = -1) -> bytes:
    """A file's bytes, unpacked if it is gzipped, and cut short after `most`."""
    try:
        with path.open("rb") as file:
            if file.peek(2).startswith(_GZIP_START):
                return gzip.GzipFile(fileobj=file).read(most)
            return file.read(most)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{path} cannot be read: {error}") from None


def decode(raw: bytes) -> Decoded | None:
    """The text in a user's bytes, or None if they fit none of the usual encodings."""
    from charset_normalizer import from_bytes

    # The matches come best first. The library's threshold would rule out text that is full of
    # symbols, and it ranks Big5 above UTF-8 for "½+¼", so a UTF-8 match is taken wherever it is.
    matches = from_bytes(
        raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    match = max(matches, key=_is_utf8, default=None)
    if match is None:
        return None
    return Decoded(str(match), None if match.bom or _is_utf8(match) else match.encoding)


def _is_utf8(match: "CharsetMatch") -> bool:
    # English in UTF-16 is valid UTF-8 too, in which every other character is a NUL.
    return match.encoding == "utf_8" and "\0" not in str(match)[:2]
