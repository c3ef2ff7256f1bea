"""The numbers in a sentence, each with the part that it plays there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pytest_edueval.scoring import vocabulary as words
from pytest_edueval.scoring.numerals import NUMERAL, DecimalMark, Number, as_number, value_of

_CONTEXT = 32
_SCALES = {f"times{factor}": pattern for factor, pattern in words.SCALES.items()}
_SCALE = re.compile(
    rf"(?i: ?(?:{'|'.join(f'(?P<{name}>{word})' for name, word in _SCALES.items())})\b)"
    r"|(?P<suffix>[kKMB]| k|m)\b(?![/²³^])"
)
_SUFFIXES = {"k": 10**3, "m": 10**6, "b": 10**9}
# In a question about these, K and M are units.
_SCIENCE = re.compile(r"(?i)kelvin|temperature|molar|concentration|bytes")
_PART_BEFORE = re.compile(
    r"(?:[√∛^_{\\/×÷±∓<>≤≥≠|]|[\d)a-z] ?[+*]|[\d)] ?-|\d [x-]|\b[A-Za-z] -|\b[a-z](?=\()"
    r"|\+/?-|\\[a-z]+|[(\[] ?[^ ()\[\]]{1,20} ?,"
    r"|\b(?:sqrt|root of|log|ln|exp|sin|cos|tan|at least|at most|up to|half of|twice"
    r"|(?<!left )over|under|above|below"
    r"|(?:greater|more|less|fewer) than))[ (]{0,3}$"
)
_PART_AFTER = re.compile(
    r" ?(?:[√π^×÷±<>≤≥⁰¹²³⁴-⁹{]|\\|sqrt|pi\b|[+*/-] ?[\d(√\\π]|[+*/] ?\$\d|[+-] ?[a-z]\b"
    r"|\+ ?[A-Z]\b|x \d|, ?[^ ()\[\]]{1,20} ?[)\]]"
    r"|[万亿兆]|(?:squared|cubed|factorial|and a (?:half|third|quarter)|half|halves|thirds?"
    r"|quarters|\w+ths|(?:degrees? |°\w? )?below zero|or (?:more|less|fewer))\b"
    r"|[a-fijnrtxyz]\b(?! [^\W\d]{2}|\.m|'))|\(\d|\+|!\$"
    # Letters that touch a number are unknowns, unless they may be a unit, as g, h, l, m and s are.
    r"|(?:[a-fijnp-rt-zα-λν-ω]|ab|bc|abc|[xyz]{2,3})\b"
)
# As in H2O and COVID-19, or the power of a unit: cm^2.
_WORD_BEFORE = re.compile(r"(?:[A-Za-z]-?|(?:[a-z]{2}|[\d /][ms]) ?\^-?)$")
_DENIAL = re.compile(r"(?:\bnot|n't|不是|\bnicht|\binstead of|\brather than) ?$")
_ADJECTIVE = re.compile(r"(?:st|nd|rd|th)\b|-[a-z]{2}")
_CIRCUMSTANCE = re.compile(
    r"(?i)\b(?:after|before|in|for|per|over|on|within|during|from|across|among|with|every|each"
    r"|all|the|these|those|his|her|their|out of|than|step)(?: an?)? $"
)
_UNIT = re.compile(
    rf" ?\(?(?!{words.OR}|{words.AND}|(?:in|of|on|at|for|are) \w"
    r"|(?:to|total|altogether|left|remaining)\b)"
    r"(%|(?:degrees? (?=[CFcf][ea][lh])|square |sq |cubic |°)?[^\W\d]+"
    r"(?:/\w+| per [a-z]+)?(?: ?\^[23])?|°)"
)
_BETWEEN_RIVALS = re.compile(
    rf"""(?:(?: ?[%°$]| ?[a-z]+)?,? ?\(?(?:(?:{words.OR}) ?){{1,2}}"""
    r"""|[$"' ]*(?:[,;，、:]|,? ?and|to|(?<= ))[$"' ]*)\$?(?:[a-z] ?= ?)?"""
)


@dataclass(frozen=True)
class Mention:
    """One numeral in a sentence. Its value is None if the numeral has none, as with `1/0`."""

    value: Number | None
    start: int
    end: int
    sentence: str

    @property
    def stands_alone(self) -> bool:
        """It is not just a part of an expression or a bound, as in `6√2`, `2x` or `at least 3`."""
        return not (_PART_BEFORE.search(self.before) or _PART_AFTER.match(self._after))

    @property
    def is_result(self) -> bool:
        return self.before.rstrip(" *").endswith(("=", "≈", "equals"))

    @property
    def is_conclusion(self) -> bool:
        """It closes a sentence such as `The remainder when 5 is divided by 4 is 1.`"""
        is_predicate = self.before.rstrip(" *").endswith((" is", " are", " be"))
        return is_predicate and len(self._after.split()) <= 1 and "which" not in self.before[-12:]

    @property
    def is_denied(self) -> bool:
        return bool(_DENIAL.search(self.before))

    @property
    def is_circumstance(self) -> bool:
        """As in `after 2 years`, `for all 5 boxes`, `the 3rd day` and `a 5-mile run`."""
        return bool(_CIRCUMSTANCE.search(self.before) or _ADJECTIVE.match(self._after))

    @property
    def unit(self) -> str:
        """The word or sign that follows it."""
        unit = _UNIT.match(self._after)
        return unit[1].replace("percent", "%").replace(" ^", "^") if unit else ""

    @property
    def next_words(self) -> tuple[str, ...]:
        """The words that may name what is counted, as in `27 new stickers`."""
        return tuple(word.strip(".,*") for word in self._after.split()[:3])

    @property
    def currency(self) -> str:
        """The sign of a currency that is not written as a word. A `$` may also open LaTeX."""
        signs = [sign for sign in "€£¥₹" if sign in self.sentence[self.start : self.end + 2]]
        return signs[0] if signs else ""

    def rivals(self, following: "Mention") -> bool:
        """Whether the two are offered side by side: `12 or 13`, `-4, 1`. Not `50% or 0.5`."""
        other_units = self.unit and self.unit.rstrip("s") != following.unit.rstrip("s")
        if self.value == following.value or (other_units and (following.unit or self.unit == "%")):
            return False
        return bool(_BETWEEN_RIVALS.fullmatch(self.sentence, self.end, following.start))

    @property
    def before(self) -> str:
        return self.sentence[max(0, self.start - _CONTEXT) : self.start]

    @property
    def _after(self) -> str:
        return self.sentence[self.end : self.end + _CONTEXT]


def mentions_in(
    sentence: str, question: str = "", decimal: DecimalMark = "point"
) -> Iterator[Mention]:
    """The numerals of a sentence that has been through `plain_maths`, with their scale words."""
    for numeral in NUMERAL.finditer(sentence):
        start, end = numeral.span()
        value = value_of(numeral, decimal)
        # After a number or a word, a dash joins or subtracts, and is not a sign.
        if numeral[0][0] in "+-" and re.match(r"[\dA-Za-z)]", sentence[start - 1 : start]):
            start += 1
        is_in_word = _WORD_BEFORE.search(sentence[max(0, start - 5) : start])
        if is_in_word and numeral[0][0] not in "$€£¥₹":
            continue
        while value is not None and (scale := _SCALE.match(sentence, end)):
            factor = _factor(scale, question, is_money=bool(numeral["sign"].strip("+-")))
            if factor is None:
                break
            value *= factor
            end = scale.end()
        yield Mention(as_number(value), start, end, sentence)


def _factor(scale: re.Match[str], question: str, *, is_money: bool) -> int | None:
    """What a word or suffix multiplies by. None if it is a unit, as in "how many million?"."""
    if scale["suffix"] is None:
        factor = int(str(scale.lastgroup).removeprefix("times"))
    elif not is_money and (scale["suffix"] == "m" or _SCIENCE.search(question)):
        return None
    else:
        factor = _SUFFIXES[scale["suffix"].strip().lower()]
    is_asked_for = re.search(rf"(?i)\b(?:in|many) (?:{words.SCALES[factor]})", question)
    return None if is_asked_for else factor
