"""Which option an answer means. It may be a letter, an option's text or a position.

One row may allow two readings, so the other rows of the file are taken as evidence.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase as LETTERS
from unicodedata import normalize

from pytest_edueval.data.questions.options import Options
from pytest_edueval.data.questions.remedies import Remedy
from pytest_edueval.data.questions.rows import shown
from pytest_edueval.data.questions.source import Source

_LETTER = re.compile(
    r"(?i)(?:option|choice|answer|选项)?[ _]?[(\[]?([a-z])(?:(?:[)\].:、。]+| [-–]?) ?(.*))?",
    re.DOTALL,
)
_TRUTHS = {"true": "yes", "false": "no"}
_SEVERAL = re.compile(r"[A-J](?:(?:[,;/&、 ]|and|or)*[A-J])+")
_WHOLE = re.compile(r"-?\d{1,9}(?:\.0*)?")


@dataclass(frozen=True)
class Keyed:
    """A row's answer beside its options, with each way in which it could name one."""

    place: str
    answer: str
    options: Options

    @property
    def number(self) -> int | None:
        """The answer, if it is a whole number."""
        plain = normalize("NFKC", self.answer)
        return int(float(plain)) if _WHOLE.fullmatch(plain) else None

    def by_text(self) -> list[int]:
        """The options whose text it is. An exact match wins, as `CO` and `Co` may both be there."""
        texts = list(enumerate(self.options.texts))
        exact = [n for n, text in texts if text == self.answer]
        loose = [n for n, text in texts if _loose(text) == _loose(self.answer)]
        meant = _TRUTHS.get(self.answer.lower())
        return exact or loose or [n for n, text in texts if text.lower() == meant]

    def by_letter(self) -> int | None:
        """The option whose letter or own label it is, alone or before that option's text."""
        texts, labels = self.options.texts, [_loose(each) for each in self.options.labels]
        if _loose(self.answer) in labels:
            return labels.index(_loose(self.answer))
        if not (match := _LETTER.fullmatch(normalize("NFKC", self.answer))):
            return None
        position = LETTERS.find(match[1].upper())
        agrees = 0 <= position < len(texts) and _loose(match[2] or "") in (
            "",
            _loose(texts[position]),
        )
        return position if agrees else None

    def by_position(self, base: int) -> int | None:
        """The option that it numbers, counting from `base`."""
        number = self.number
        in_range = number is not None and 0 <= number - base < len(self.options.texts)
        return number - base if number is not None and in_range else None


def right_options(source: Source, rows: Sequence[Keyed]) -> list[int]:
    """The position of each row's right option."""
    counted = [row for row in rows if row.number is not None and row.by_letter() is None]
    base = _base(source, counted, alone=len(counted) == len(rows)) if counted else None
    habits = {
        "text" if row.by_letter() is None else "letter"
        for row in rows
        if (row.by_letter() is None) == bool(row.by_text())
    }
    habit = source.layout.answer_as or (habits.pop() if len(habits) == 1 else None)
    return [_right_option(source, row, base, habit) for row in rows]


def _base(source: Source, rows: Sequence[Keyed], *, alone: bool) -> int | None:
    """What whole-number answers count from. None if they are options' texts."""
    layout = source.layout
    if layout.answer_base is not None or layout.answer_as == "text":
        return layout.answer_base
    bases = [base for base in (0, 1) if all(row.by_position(base) is not None for row in rows)]
    strays = [row for row in rows if not row.by_text()]
    rivalled = [
        row
        for row in rows
        if row.by_text() and any(row.by_position(base) not in row.by_text() for base in bases)
    ]
    if not bases or (not strays and not (alone and rivalled)):
        return None
    if strays and len(bases) == 1 and (alone or not rivalled):
        source.note(f"answers that are whole numbers count the options from {bases[0]}")
        return bases[0]
    row = (rivalled if not strays or len(bases) == 1 else strays)[0]
    readings = [f"option {LETTERS[row.by_position(b) or 0]} (counting from {b})" for b in bases]
    remedies: list[Remedy] = [{"answer_base": base} for base in bases]
    if row.by_text():
        readings.append(f"the text of option {LETTERS[row.by_text()[0]]}")
        remedies.append({"answer_as": "text"})
    raise source.refusal(
        row.place,
        f"the answer {row.answer} is ambiguous: it could be {' or '.join(readings)}. "
        "Write letters.",
        *remedies,
    )


def _right_option(source: Source, row: Keyed, base: int | None, habit: str | None) -> int:
    letter, texts, options = row.by_letter(), row.by_text(), row.options.texts
    if letter is None and base is not None and (position := row.by_position(base)) is not None:
        return position
    if letter is not None and (not texts or letter in texts or habit == "letter"):
        return letter
    if letter is not None and habit is None:
        raise source.refusal(
            row.place,
            f"the answer {shown(row.answer)} is ambiguous: it is one option's letter and another's "
            "text. Write both, as in B. Mars.",
            {"answer_as": "letter"},
            {"answer_as": "text"},
        )
    if len(texts) == 1:
        return texts[0]
    if texts:
        problem = "is the text of two options. Make them differ, or write the letter."
    elif _SEVERAL.fullmatch(row.answer):
        problem = "names several options, but a question has one right option. Reword it."
    else:
        listed = ", ".join(f"{a} {shown(text)}" for a, text in zip(LETTERS, options, strict=False))
        problem = f"is none of the options ({listed}). Write an option's letter or its text."
        if row.number is not None and base is None:
            bases = {"answer_base": 0}, {"answer_base": 1}
            raise source.refusal(row.place, f"the answer {shown(row.answer)} {problem}", *bases)
    raise source.error(row.place, f"the answer {shown(row.answer)} {problem}")


def _loose(text: str) -> str:
    plain = normalize("NFKC", text).casefold().translate(str.maketrans("‘’“”–—−", "''\"\"---"))
    return re.sub(r"(?<=\d)\.0+$", "", " ".join(plain.split()).rstrip(".。"))
