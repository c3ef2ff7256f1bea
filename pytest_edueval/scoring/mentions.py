"""The numbers in a phrase, each with the part that it plays there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from pytest_edueval.scoring.numerals import NUMERAL, Number, as_number, value_of

SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "万": 10**4, "亿": 10**8}

_CONTEXT = 20
_SCALE = re.compile(rf" ?({'|'.join(SCALES)})(?![a-z])")
_IN_A_WORD = re.compile(r"[A-Za-z]-?$")
_PART_BEFORE = re.compile(
    r"(?:[√^_{\\/×÷±<>≤≥]|[\d)a-z] ?[+*]|[\d)] ?-|\d [x-]|sqrt ?\(?|(?:greater|less) than) ?$"
)
_PART_AFTER = re.compile(
    r" ?(?:[√π^×÷±<>≤≥²³{]|\\|sqrt|pi\b|[+*/-] ?[\d($√\\]|[+-] [a-z]\b|x \d)|[a-fijnrtxyz]\b|\(\d"
)
_RESULT = re.compile(r"(?:[=≈]|\bequals) *$")
_DENIAL = re.compile(r"(?:\bnot|n't|不是) ?$")
_ADJECTIVE = re.compile(r"(?:st|nd|rd|th)\b|-[a-z]{2}")
_CIRCUMSTANCE = re.compile(
    r"(?i)\b(?:after|before|in|for|per|over|on|within|during|from|across|among|with|every|each"
    r"|all|the|these|those|his|her|their|out of|than)(?: an?)? $"
)
_UNIT = re.compile(r" ?(?!(?:or|and|to)\b)([%°]|[a-z]+?(?=s?\b))")
_OR = re.compile(r" ?(?:[%°$]|[a-z]+)?,? ?\(?(?:or|或者?) ?(?:maybe |perhaps )?\$?(?:[a-z] ?= ?)?")
_LIST = re.compile(r"""[$"' ]*(?:[,;，、:]|,? ?and|to)[$"' ]*(?:[a-z] ?= ?)?""")


@dataclass(frozen=True)
class Mention:
    value: Number | None
    start: int
    end: int
    text: str
    """The whole phrase."""

    @property
    def stands_alone(self) -> bool:
        """It is not just a part of an expression, as in `6√2`, `2x` or `3 + 4`."""
        return not (_PART_BEFORE.search(self._before) or _PART_AFTER.match(self._after))

    @property
    def is_result(self) -> bool:
        return bool(_RESULT.search(self._before))

    @property
    def is_denied(self) -> bool:
        return bool(_DENIAL.search(self._before))

    @property
    def is_adjective(self) -> bool:
        """As in `the 3rd day` and `a 5-mile run`."""
        return bool(_ADJECTIVE.match(self._after))

    @property
    def is_circumstance(self) -> bool:
        """As in `after 2 years` and `for all 5 boxes`."""
        return bool(_CIRCUMSTANCE.search(self._before))

    @property
    def unit(self) -> str | None:
        unit = _UNIT.match(self._after)
        return unit[1] if unit else None

    def rivals(self, other: "Mention") -> bool:
        """Whether the two are offered side by side: `12 or 13`, `-4, 1`. Not `50% or 0.5`."""
        left, right = (self, other) if self.start < other.start else (other, self)
        if left.value == right.value:
            return False
        if _OR.fullmatch(self.text, left.end, right.start):
            return left.unit == right.unit or not (left.unit or right.unit == "%")
        return bool(_LIST.fullmatch(self.text, left.end, right.start))

    @property
    def _before(self) -> str:
        return self.text[max(0, self.start - _CONTEXT) : self.start]

    @property
    def _after(self) -> str:
        return self.text[self.end : self.end + _CONTEXT]


def mentions_in(text: str, question: str = "") -> Iterator[Mention]:
    """`1.5 million` is 1500000, unless the question asks how many million."""
    for numeral in NUMERAL.finditer(text):
        start, value = numeral.start(), value_of(numeral)
        # After a number or a word, a dash joins or subtracts, and is not a sign.
        if numeral[0][0] in "+-" and re.match(r"[\dA-Za-z)]", text[start - 1 : start]):
            start += 1
        if _IN_A_WORD.search(text[max(0, start - 2) : start]) and numeral[0][0] != "$":
            continue
        scale = _SCALE.match(text, numeral.end())
        if value and scale and not re.search(rf"(?:in |many |多少){scale[1]}", question):
            value = as_number(Fraction(str(value)) * SCALES[scale[1]])
        yield Mention(value, start, numeral.end(), text)
