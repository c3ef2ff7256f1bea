"""A file being read: its limits, its text, and messages that name a place in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_edueval.core.errors import DataError
from pytest_edueval.data.paths import missing_path
from pytest_edueval.data.questions.columns import Column
from pytest_edueval.data.questions.layout import Layout
from pytest_edueval.data.questions.remedies import Refusal, Remedy, as_options
from pytest_edueval.data.text import decode, read_bytes

MOST_BYTES = 100_000_000
MOST_UNPACKED_BYTES = 3 * MOST_BYTES
MOST_ROWS = 500_000
MOST_COLUMNS = 1_000
MOST_CELL_CHARACTERS = 1_000_000
MOST_NESTING = 64

_FENCE = re.compile(r"\A\s*```\w*$|^```\s*\Z", re.MULTILINE)


@dataclass
class Source:
    """One reading of one file.

    `QuestionReader.read` makes it, and passes it through each step. Parsing sets `separator`, and
    any step may add to `notes`, which end up in the `QuestionFile`.
    """

    path: Path
    """For rows from Python, a name for them."""
    benchmark: str
    layout: Layout
    notes: list[str] = field(default_factory=list)
    separator: str = ""

    @property
    def semicolons(self) -> bool:
        """Spreadsheets separate cells with semicolons where the comma is the decimal mark."""
        return self.separator == ";"

    def error(self, place: str, problem: str) -> DataError:
        """For a fault that only a change to the file can mend."""
        return DataError(self._located(place, problem))

    def refusal(
        self, place: str, problem: str, *choices: Remedy, guesses: Sequence[Remedy] = ()
    ) -> Refusal:
        """For a file that other settings might read. `problem` ends in what to do by hand."""
        return Refusal(self._located(place, problem), choices, guesses)

    def too_big(self, place: str, limit: int, what: str) -> DataError:
        """For a file beyond one of the limits."""
        return self.error(place, f"this is beyond the limit of {limit:,} {what}. Split the file.")

    def note(self, text: str) -> None:
        """Tell the user of something that was assumed or passed over."""
        self.notes.append(f"{self.path.name}: {text}")

    def option(self, remedy: Remedy) -> str:
        """The option that a note offers."""
        return as_options(self.benchmark, remedy)

    def mapping(self, **roles: Column | list[Column]) -> Remedy:
        """The remedy that gives these roles their columns, and keeps the user's other ones."""
        return {"columns": {**self.layout.columns, **roles}}

    def ignoring(self, columns: Sequence[Column]) -> Remedy:
        """The remedy that ignores these columns too."""
        return {"ignore": [*self.layout.ignore, *columns]}

    def read_bytes(self) -> bytes:
        """The file's bytes, which are neither none nor too many."""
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
        remedy = f"save it as UTF-8, or name its encoding in the setting {self.benchmark}.encoding"
        decoded = decode(raw)
        if decoded is None:
            raise self.error("", f"this is not text in a known encoding. Check it, then {remedy}.")
        if decoded.guessed_encoding:
            self.note(f"read as {decoded.guessed_encoding}. If its text looks wrong, {remedy}")
        return decoded.text

    def _located(self, place: str, problem: str) -> str:
        return f"{self.path}, {place}: {problem}" if place else f"{self.path}: {problem}"
