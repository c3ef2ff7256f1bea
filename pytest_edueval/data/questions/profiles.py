"""What a column without a role looks like. That decides what is offered, never what is read."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from pytest_edueval.data.questions.columns import Column
from pytest_edueval.data.questions.rows import Cell, is_empty

SAMPLE_ROWS = 200

_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SERIES = re.compile(r"(?P<stem>.*?)[\W_]*(?P<mark>\d{1,2}|[a-j])")
# Words in the name of a column that is about a question, and is no part of it.
_COMMENTARY = frozenset(
    """
    alias analysis author category citation comment cot criteria derivation difficulty equation
    evidence exp expected explanation feedback gold grade grading hint id idx index justification
    keyword level link meta metadata note objective rationale reason reasoning reference remark
    retrieved review reviewer rubric skill solution source split standard step subject support
    supporting tag title topic type url why working
    """.split()  # noqa: SIM905
)
_CHINESE_COMMENTARY = re.compile("解析|解释|分析|备注|来源|出处|知识点|难度")


@dataclass(frozen=True)
class Profile:
    """A column, judged by its name and its first cells."""

    column: Column
    cells: Sequence[Cell]
    """One for each of the sampled rows."""

    @cached_property
    def filled(self) -> list[Cell]:
        """The cells that are not empty."""
        return [cell for cell in self.cells if not is_empty(cell)]

    @cached_property
    def name_words(self) -> frozenset[str]:
        """`readingPassages2` has the words reading, passages and passage."""
        words = [word.lower() for word in _NAME_WORD.findall(str(self.column))]
        return frozenset([*words, *(word.removesuffix("s") for word in words)])

    @property
    def is_commentary(self) -> bool:
        """Whether its name says that it explains or classifies the questions."""
        return bool(self.name_words & _COMMENTARY or _CHINESE_COMMENTARY.search(str(self.column)))

    @property
    def is_flat(self) -> bool:
        """Whether its cells are single values, or lists of them."""
        entries = (e for cell in self.filled for e in (cell if isinstance(cell, list) else [cell]))
        return all(isinstance(entry, str | bool) or entry is None for entry in entries)

    @cached_property
    def words(self) -> float:
        """The mean number of words in its filled cells."""
        return fmean(count_words(str(cell)) for cell in self.filled) if self.filled else 0

    @property
    def has_sentences(self) -> bool:
        """Whether most rows have a sentence or more in it, and not all the same one."""
        firsts = (cell[0] if isinstance(cell, list) else cell for cell in self.filled)
        texts = [cell for cell in firsts if isinstance(cell, str) and _is_sentence(cell)]
        return 2 * len(texts) >= len(self.cells) and len(set(texts)) >= min(2, len(self.cells))


def profiles_of(columns: Iterable[Column], rows: Sequence[Mapping[Column, Cell]]) -> list[Profile]:
    """The profile of each column, from the first rows."""
    return [Profile(each, [row.get(each) for row in rows[:SAMPLE_ROWS]]) for each in columns]


def numbered_series(columns: Iterable[Column]) -> list[list[Column]]:
    """Each set of columns that differ only in a count, such as `ans0`, `ans1`, in its order."""
    families: dict[tuple[str, bool], dict[int, Column]] = defaultdict(dict)
    for column in columns:
        if isinstance(column, str) and (match := _SERIES.fullmatch(column.strip().lower())):
            mark = match["mark"]
            order = int(mark) if mark.isdecimal() else ord(mark) - ord("a") + 1
            families[match["stem"], mark.isdecimal()][order] = column
    return [
        [family[order] for order in sorted(family)]
        for family in families.values()
        if len(family) > 1 and min(family) <= 1 and max(family) - min(family) == len(family) - 1
    ]


def count_words(text: str) -> float:
    """Two characters count as a word in a script that has no spaces."""
    return max(len(text.split()), len(_UNSPACED.findall(text)) / 2)


def _is_sentence(text: str) -> bool:
    ends_like_one = text.rstrip("\"'”’ \n").endswith(tuple(".!?:。！？："))
    return count_words(text) >= (4 if ends_like_one else 10)
