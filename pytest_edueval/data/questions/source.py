"""A file being read: its limits, its text, and messages that name a place in it."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from pytest_edueval.core.errors import DataError
from pytest_edueval.data.paths import missing_path
from pytest_edueval.data.questions.layout import Layout

MOST_BYTES = 100_000_000
MOST_ROWS = 500_000
MOST_COLUMNS = 1_000
MOST_CELL_CHARACTERS = 1_000_000
MOST_NESTING = 64

# What spreadsheets write when they do not write UTF-8. A longer list makes short files misread.
_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030", "big5", "cp932", "cp1252"]
_FENCE = re.compile(r"\A\s*```\w*$|^```\s*\Z", re.MULTILINE)
_STRAY = str.maketrans(
    {"\u00a0": " ", "\x00": None, "\ufeff": None} | dict.fromkeys(map(chr, range(0xD800, 0xE000)))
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
        try:
            if self.path.stat().st_size > MOST_BYTES:
                raise self.too_big("", MOST_BYTES // 10**6, "MB")
            raw = self.path.read_bytes()
        except OSError as error:
            raise self.error("", f"it cannot be read: {error.strerror}.") from None
        if not raw:
            raise self.error("", "the file is empty.")
        return raw

    def read_text(self) -> str:
        """With one kind of line end, and without the code fence of a text copied from a chat."""
        raw = self.read_bytes()
        try:
            text = raw.decode(self.layout.encoding or "utf-8")
        except (UnicodeError, LookupError) as error:
            if self.layout.encoding:
                raise self.error("", f"it cannot be read in that encoding: {error}.") from None
            text = self._detect(raw)
        return _FENCE.sub("", text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))

    def _detect(self, raw: bytes) -> str:
        from charset_normalizer import from_bytes

        remedy = f"save it as UTF-8, or name its encoding: {self.setting('encoding=NAME')}"
        found = from_bytes(raw, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
        if found is None:
            raise self.error("", f"this is not text in a known encoding. Check it, then {remedy}")
        if not found.bom:
            self.note(f"read as {found.encoding}. If its text looks wrong, {remedy}")
        return str(found)


def clean(text: str) -> str:
    """A cell's text, the same however it was typed and stored."""
    if text.isascii():
        return text.replace("\x00", "").strip()
    return unicodedata.normalize("NFC", text.translate(_STRAY)).strip().strip("\u200b")
