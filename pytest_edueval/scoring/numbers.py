"""Finding the number that a reply gives as its answer."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction

from pytest_edueval.scoring.numerals import NUMERAL, Number, as_number, plain_maths, value_of
from pytest_edueval.scoring.statements import LONGEST_PHRASE, stated_answers, without_reasoning

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_TEENS = "fifteen sixteen seventeen eighteen nineteen twenty"
_WORDS = {word: value for value, word in enumerate(f"{_UNITS} {_TEENS}".split())}
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "万": 10**4, "亿": 10**8}
_SCALE = re.compile(rf" ?({'|'.join(_SCALES)})(?![a-z])")

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n。]")
_REMARK = re.compile(r"(?<=\s)\((?=[^()]*(?:[A-Za-z]{2}|=))[^()]*\)")
_BOLD = re.compile(r"\*\*([^*]+)\*\*")
# What stands beside a numeral that is only a part of an expression, as in 6√2, 2x or 3 + 4.
_PART_BEFORE = re.compile(r"(?:[√^_{\\/×÷±<>≤≥]|[\d)a-z] ?[+*]|[\d)] ?-|\d [x-]|sqrt ?\(?) ?$")
_PART_AFTER = re.compile(
    r" ?(?:[√π^×÷±<>≤≥²³{}]|\\|sqrt|pi\b|[+*/-] ?[\d($√\\]|[+-] [a-z]\b|x \d)|[a-fijnrtxyz]\b|\("
)
_IN_A_WORD = re.compile(r"[A-Za-z]-?$")
_ADJECTIVE = re.compile(r"(?:st|nd|rd|th)\b|-[a-z]{2}")
_CIRCUMSTANCE = re.compile(
    r"(?i)\b(?:after|before|in|for|per|over|on|within|during|from|across|among|with|every|each"
    r"|all|the|these|those|his|her|their|out of|than)(?: an?)? $"
)
_HEDGE = re.compile(r" ?(?:[%°$]|[a-z]+)?,? ?(?:or|或者?) ?(?:[a-z] ?= ?)?")
_LIST = re.compile(r"[$ ]*(?:[,;，、:]|,? ?and|to) ?(?:[a-z] ?= ?)?")
_RESULT = re.compile(r"(?:[=≈]|\bequals) *$")


@dataclass(frozen=True)
class _Mention:
    value: Number | None
    before: str
    after: str
    gap: str | None
    """The text between the numeral before and this one."""

    @property
    def stands_alone(self) -> bool:
        return not (_PART_BEFORE.search(self.before) or _PART_AFTER.match(self.after))


def parse_number(text: str) -> Number | None:
    """The value of a text that is just a number, such as `$1,450.00` or `\\frac{1}{2}`.

    A whole value is an `int`. A percentage or an angle keeps its face value: `25%` is 25.
    """
    if len(text) > LONGEST_PHRASE:
        return None
    bare = plain_maths(text).strip().lstrip("*`").rstrip(".。*`$%°€ ").strip()
    numeral = NUMERAL.fullmatch(bare)
    return value_of(numeral) if numeral else None


def extract_number(reply: str, *, cut_off: bool = False, question: str = "") -> Number | None:
    """The number that a reader would take as the reply's answer, or None.

    Reasoning is ignored, and the last stated answer wins. Failing one, it is read from the last
    sentence that has a number; but not if the reply was cut off in mid-thought. `question` helps
    to tell the answer from the figures that the reply only repeats.
    """
    text = without_reasoning(reply)
    for phrase in stated_answers(text, cut_off=cut_off):
        if _has_number(phrase):
            return read_number(phrase, question=question)
    if cut_off:
        return None
    for sentence in reversed(_SENTENCE_END.split(text[-4 * LONGEST_PHRASE :])):
        if any(map(str.isdecimal, sentence)):
            return _read(sentence[-LONGEST_PHRASE:], question, last=True)
    return _spelt(text)


def read_number(answer: str, *, question: str = "") -> Number | None:
    """The number in a short answer, such as `8 + 14 = 22 pens` or `After 2 years, $600`.

    None if it holds no number, a choice or list of them, or an expression such as `6√2`.
    """
    return _read(answer[-LONGEST_PHRASE:], question, last=False)


def _read(phrase: str, question: str, *, last: bool) -> Number | None:
    if (whole := parse_number(phrase)) is not None:
        return whole
    text = plain_maths(phrase)
    if len(bold := [each for each in _BOLD.findall(text) if _has_number(each)]) == 1:
        text = bold[0]
    text = re.sub(" +", " ", text.replace("**", ""))
    mentions = list(_mentions(_REMARK.sub("", text), question)) or list(_mentions(text, question))
    if not mentions:
        return _spelt(text)
    given = {mention.value for mention in _mentions(plain_maths(question), question)}
    results = [m for m in mentions if m.stands_alone and _RESULT.search(m.before)]
    candidates = results[-1:] or mentions
    preferences: tuple[Callable[[_Mention], object], ...] = (
        lambda m: not _ADJECTIVE.match(m.after),
        lambda m: m.value not in given or not m.stands_alone,
        lambda m: not _CIRCUMSTANCE.search(m.before),
    )
    for prefer in preferences:
        candidates = list(filter(prefer, candidates)) or candidates
    chosen = candidates[-1 if last else 0]
    return chosen.value if chosen.stands_alone and not _has_rival(chosen, mentions) else None


def _mentions(text: str, question: str) -> Iterator[_Mention]:
    end = None
    for numeral in NUMERAL.finditer(text):
        start, value = numeral.start(), value_of(numeral)
        # After a number or a word, a dash joins or subtracts, and is not a sign.
        if numeral[0][0] in "+-" and re.match(r"[\dA-Za-z)]", text[start - 1 : start]):
            start += 1
        before, after = text[max(0, start - 20) : start], text[numeral.end() : numeral.end() + 20]
        if _IN_A_WORD.search(before) and numeral[0][0] != "$":
            continue
        scale = _SCALE.match(after)
        if value and scale and not re.search(rf"(?:in|many) {scale[1]}|多少{scale[1]}", question):
            value = as_number(Fraction(str(value)) * _SCALES[scale[1]])
        yield _Mention(value, before, after, None if end is None else text[end:start])
        end = numeral.end()


def _has_rival(chosen: _Mention, mentions: list[_Mention]) -> bool:
    at = next(at for at, mention in enumerate(mentions) if mention is chosen)
    return any(
        left.value != right.value
        and right.gap is not None
        and (_HEDGE.fullmatch(right.gap) or _LIST.fullmatch(right.gap))
        for left, right in zip(
            mentions[max(0, at - 1) : at + 1], mentions[max(1, at) : at + 2], strict=False
        )
    )


def _has_number(text: str) -> bool:
    return any(map(str.isdecimal, text)) or _spelt(text) is not None


def _spelt(text: str) -> int | None:
    """A short answer that starts with a small number in words."""
    words = re.findall(r"[a-z]+", text[:LONGEST_PHRASE].lower())
    if not 0 < len(words) <= 2 or (words[1:] and words[1] in (*_WORDS, *_SCALES, "hundred")):
        return None
    return _WORDS.get(words[0])
