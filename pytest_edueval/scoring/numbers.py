"""Finding the number that a reply gives as its answer."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from pytest_edueval.scoring import vocabulary as words
from pytest_edueval.scoring.mentions import Mention, mentions_in
from pytest_edueval.scoring.numerals import (
    NUMERAL,
    DecimalMark,
    Number,
    as_number,
    in_digits,
    plain_maths,
    spelt_in_digits,
    value_of,
)
from pytest_edueval.scoring.reading import Candidates, Reader, read_answer
from pytest_edueval.scoring.statements import LONGEST_PHRASE, REASON, SENTENCE_END, Statement

_LONGEST_SPELT = 80
_HALVES = ("half", "a half", "one half", "one-half")  # text2num reads no fractions
_ENGLISH_DIGITS = re.compile(r"-?(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d+)?")
_BEFORE_ANSWER = re.compile(
    r"(?i)[\W_]*(?:(?:about|approx\w*|roughly|exactly|usd|eur|chf|rs|约|[a-z] ?=)[\W_]*)?"
)
_REMARK = re.compile(
    rf"(?<=[^\s\\+*/=×-]) \((?!{words.OR})(?=[^()]*(?:[^\W\d]{{2}}|[=°%]|\d ?[+×*] ?\$?\d))[^()]*\)"
    r"(?! ?[-+*/×=])"
)
_AFTERWORD = re.compile(
    r"(?im)^[\W_]{0,8}(?:check|verification|to verify|note|let me know)(?: ?[:*,]| if)"
)
_SPELT_SIGN = re.compile(r"(?i:\bnegative |(?:^|(?<=is ))minus |[负負]|零下)(?=[$\d一-十])")
_UNKNOWN = re.compile(r"\d[a-z]\b|\b[a-z] ?[-+^*²]|[-+^*] ?[a-z]\b")
_DECIMAL_COMMA = re.compile(
    r"\d,\d\d?(?!,?\d)|\d\.\d{3}(?:\.\d{3}| ?(?:€|Euro\b))"
    r"|Antwort|Resp[ou]e?sta|Risposta|Antwoord|¿|Wie ?viel|Quant[oaie]s? |Hoeveel|Berapa"
)


@dataclass(frozen=True)
class Quantity:
    """A number and the unit that was written after it. Two are equal if their numbers are."""

    value: Number
    unit: str = field(default="", compare=False)
    next_words: tuple[str, ...] = field(default=(), compare=False)


def parse_number(text: str, decimal: DecimalMark | None = None) -> Number | None:
    """The value of a text that is just a number, such as `$1,450.00` or `\\frac{1}{2}`.

    A whole value is an `int`. A percentage or an angle keeps its face value: `25%` is 25.
    With `decimal`, local formats such as `1.450,5` and `1 450` are numbers too.
    """
    if len(text) > LONGEST_PHRASE:
        return None
    bare = plain_maths(text).strip().lstrip("*`").rstrip(".。*`$%°€ ").strip()
    numeral = NUMERAL.fullmatch(bare)
    if numeral is None or not (decimal or _ENGLISH_DIGITS.fullmatch(numeral["digits"])):
        return None
    return as_number(value_of(numeral, decimal or "point"))


def parse_quantity(text: str, decimal: DecimalMark | None = None) -> Quantity | None:
    """A key that is a number, with or without a unit: `13`, `25%`, `13 (birds)`, `5 km`."""
    if (number := parse_number(text, decimal)) is not None:
        return Quantity(number, next((sign for sign in "%€£$" if text.count(sign) == 1), ""))
    plain = in_digits(plain_maths(text[:LONGEST_PHRASE])).strip()
    mention = next(mentions_in(plain, decimal=decimal or "point"), None)
    if mention is None or mention.start or mention.value is None or not mention.stands_alone:
        return None
    unit = plain[mention.end :].strip(" ().")
    # A capital starts a name or a month, and not a unit: `12 Angry Men`, `4 July`.
    is_unit = re.fullmatch(r"(?![A-Z][a-z]{2})(?:°?[^\W\d]+[ /]?){0,3}(?:\^?[23²³])?", unit[:40])
    return Quantity(mention.value, mention.unit) if is_unit and len(unit) <= 40 else None


def extract_number(reply: str, *, cut_off: bool = False, question: str = "") -> Number | None:
    """The number that a reply gives as its answer, or None.

    The last `Answer:` line decides. Without one, the number is read from the reply's conclusion.
    A choice of numbers, or an expression such as `6√2`, is no answer.

    Args:
        reply: The model's text. Any reasoning in it is ignored.
        cut_off: The token limit ended the reply, so only a whole `Answer:` line counts.
        question: What was asked. Figures that are only repeated from it are not the answer.
    """
    quantity = extract_quantity(reply, cut_off=cut_off, question=question)
    return quantity.value if quantity else None


def extract_quantity(
    reply: str, *, cut_off: bool = False, question: str = "", decimal: DecimalMark | None = None
) -> Quantity | None:
    """As `extract_number`, with the unit. `decimal` settles `1.450` and `1,450`."""
    reader = _NumberReader(question, decimal or _decimal_mark(f"{question}\n{reply}"))
    return read_answer(reply, reader, cut_off=cut_off, question=question)


@dataclass(frozen=True)
class _NumberReader(Reader[Quantity]):
    """Reads a number with its unit. `question` tells which figures are only repeated."""

    question: str = ""
    decimal: DecimalMark = "point"

    def stated(self, statement: Statement) -> Candidates[Quantity]:
        if statement.text.startswith("1. ") and "2. " in statement.text:
            return []  # numbered steps
        sentence = statement.line if statement.form == "box" else statement.sentence
        phrase = _plain(sentence.partition(", which")[0])
        if phrase.lower().strip("*. ") in _HALVES:
            return [Quantity(0.5)]
        if not _has_digit(phrase) and len(phrase) < _LONGEST_SPELT:
            phrase = _plain(spelt_in_digits(phrase))
            if len(phrase.split()) > 3:
                return []  # as in "one of them is missing"
        if statement.form != "prose" and phrase.rstrip("*")[-2:-1].isdecimal():
            phrase = phrase.replace("!", "!$")  # a factorial
        mentions = self._mentions(phrase)
        if not mentions or not _BEFORE_ANSWER.fullmatch(phrase, 0, mentions[0].start):
            return []
        if any(mention.is_result for mention in mentions[1:]) and statement.form != "box":
            return []  # it is working, which may go on
        return self._candidates(mentions, is_prose=False)

    def opening(self, text: str, *, cut_off: bool) -> Candidates[Quantity]:
        first, gap, rest = text.partition("\n\n")
        # More numerals after the gap would make it the first of a list.
        if cut_off or (gap and not rest.lstrip("*( ")[:1].isalpha()):
            return []
        if len(first) > _LONGEST_SPELT or "\n" in first:
            return []
        if parse_number(first) is None and (gap or _has_digit(first)):
            return []
        return self.stated(Statement("prose", first, 0))

    def prose(self, text: str) -> Candidates[Quantity]:
        """Those of the last sentence that has a number. A check or a note comes after that."""
        text = text[-4 * LONGEST_PHRASE :]
        sentences = [each for each in SENTENCE_END.split(text) if not _AFTERWORD.match(each)]
        for sentence in reversed(sentences):
            if mentions := self._mentions(_plain(sentence[-LONGEST_PHRASE:])):
                return self._candidates(mentions, is_prose=True)
        return []

    def _mentions(self, sentence: str) -> list[Mention]:
        if "base" in self.question:  # as in 221_3, where the question has set the base
            sentence = re.sub(r"(?<=\d)_\{?\d\d?\}?", "", sentence)
        return list(mentions_in(sentence, self.question, self.decimal))

    def _candidates(self, mentions: list[Mention], *, is_prose: bool) -> Candidates[Quantity]:
        """The result of the last equation, or else each number that is offered as an answer."""
        results = [mention for mention in mentions if mention.is_result]
        if is_prose and mentions[-1].is_conclusion and not self._is_given(mentions[-1]):
            results = mentions[-1:]
        elif results and self._is_equation(results[-1]):
            return [None]
        offered = results[-1:] or [mention for mention in mentions if not mention.is_denied]
        if is_prose:
            offered = [m for m in offered if not self._is_given(m)] or offered
        offered = [mention for mention in offered if not mention.is_circumstance] or offered
        for first, second in pairwise(mentions):
            if first.rivals(second) and (first in offered or second in offered):
                return [None]
        # One amount may be given twice, as in "4 hours or 240 minutes".
        if len(offered) == 2 and _is_conversion(*offered):
            offered = offered[:1]
        return [_quantity(mention) for mention in offered] or [None]

    def _is_equation(self, result: Mention) -> bool:
        """Whether unknowns stand before its equals sign, other than the sum that was asked for."""
        left = re.split(r"[=,:$]|[a-z]{3}", result.before.rstrip(" *=≈"))[-1]
        if not _UNKNOWN.search(left):
            return False
        left, question = left.replace(" ", ""), self.question.replace(" ", "")
        is_asked_for = question.count(left) > sum(question.count(left + sign) for sign in "=+-")
        return not is_asked_for

    def _is_given(self, mention: Mention) -> bool:
        return mention.value in self._given and mention.stands_alone

    @cached_property
    def _given(self) -> set[Number | None]:
        return {each.value for each in mentions_in(plain_maths(self.question), "", self.decimal)}


def _quantity(mention: Mention) -> Quantity | None:
    if mention.value is None or not mention.stands_alone:
        return None
    return Quantity(mention.value, mention.currency or mention.unit, mention.next_words)


def _is_conversion(first: Mention, second: Mention) -> bool:
    """Rivals have been ruled out before, so two that "or" joins have different units."""
    return " or " in first.sentence[first.end : second.start + 1]


def _plain(sentence: str) -> str:
    """A sentence with plain numerals, and without its reasons and remarks if a number stays."""
    text = in_digits(_SPELT_SIGN.sub("-", plain_maths(sentence)))
    bold = [part for part in text.split("**")[1:-1:2] if _has_digit(part)]
    text = " ".join(text.replace("**", "").split())
    if len(bold) == 1 and not re.search(rf"(?i)[:=]|{words.OR}|\bnot\b", text):
        return bold[0]
    plain = _REMARK.sub("", text)
    return next(filter(_has_digit, (REASON.split(plain)[0], plain)), text)


def _decimal_mark(text: str) -> DecimalMark:
    """A comma, if the text shows that it is written so and no numeral in it says otherwise."""
    has_point = re.search(r"\d\.(?:\d\d?|\d{4})(?!\.?\d)", text)
    return "comma" if _DECIMAL_COMMA.search(text) and not has_point else "point"


def _has_digit(text: str) -> bool:
    return any(map(str.isdecimal, text))
