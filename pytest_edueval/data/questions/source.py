"""A file being read: its limits, its text, and messages that name a place in it."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from pytest_edueval.core.errors import DataError
from pytest_edueval.data.paths import missing_path
from pytest_edueval.data.questions.layout import Layout
from pytest_edueval.data.text import decode, read_bytes

MOST_BYTES = 100_000_000
MOST_ROWS = 500_000
MOST_COLUMNS = 1_000
MOST_CELL_CHARACTERS = 1_000_000
MOST_NESTING = 64

_FENCE = re.compile(r"\A\s*```\w*$|^```\s*\Z", re.MULTILINE)
_STRAY = str.maketrans(
    {"\u00a0": " ", "\ufeff": None} | dict.fromkeys(map(chr, range(0xD800, 0xE000)))
)


@dataclass
class Source:
    path: Path
    benchmark: str
    layout: Layout
    notes: list[str] = field(default_factory=list)
    separator: str = ""

    @property
    def semicolons(self) -> bool:
        """Spreadsheets part cells with semicolons where the comma is the decimal mark."""
        return self.separator == ";"

    def error(self, place: str, problem: str) -> DataError:
        return DataError(f"{self.path}{place and ', '}{place}: {problem}")

    def note(self, text: str) -> None:
        self.notes.append(f"{self.path.name}: {text}")

    def setting(self, assignment: str) -> str:
        """The option that a message offers as its remedy."""
        quote = "'" if set(assignment) & set("{*") else ""
        return f"--edueval-set {quote}{self.benchmark}.{assignment}{quote}"

    def too_big(self, place: str, limit: int, what: str) -> DataError:
        return self.error(place, f"this is beyond the limit of {limit:,} {what}. Split the file.")

    def read_bytes(self) -> bytes:
        if not self.path.exists():
            raise DataError(f"the question file {missing_path(self.path)}")
        if not self.path.is_file():
            raise self.error("", "this is not a file.")
        too_big = self.too_big("", MOST_BYTES // 10**6, "MB")
        if self.path.stat().st_size > MOST_BYTES:
            raise too_big
        raw = read_bytes(self.path, MOST_BYTES + 1)
        if len(raw) > MOST_BYTES:
            raise too_big
        if not raw:
            raise self.error("", "the file is empty.")
        return raw

    def read_text(self) -> str:
        """With one kind of line end, and without the code fence of a text copied from a chat."""
        text = self._decode(self.read_bytes())
        return _FENCE.sub("", text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))

    def _decode(self, raw: bytes) -> str:
        if self.layout.encoding:
            try:
                return raw.decode(self.layout.encoding)
            except (UnicodeError, LookupError) as error:
                raise self.error("", f"it cannot be read in that encoding: {error}.") from None
        remedy = f"save it as UTF-8, or name its encoding: {self.setting('encoding=NAME')}"
        decoded = decode(raw)
        if decoded is None:
            raise self.error("", f"this is not text in a known encoding. Check it, then {remedy}")
        if decoded.guessed_encoding:
            self.note(f"read as {decoded.guessed_encoding}. If its text looks wrong, {remedy}")
        return decoded.text


def clean(text: str) -> str:
    """A cell's text, the same however it was typed and stored."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text.translate(_STRAY)).strip().strip("\u200b")
