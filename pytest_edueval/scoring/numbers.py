"""Finding the number that a reply gives as its answer."""

import re
from collections.abc import Callable

from pytest_edueval.scoring.mentions import SCALES, Mention, mentions_in
from pytest_edueval.scoring.numerals import NUMERAL, Number, plain_maths, value_of
from pytest_edueval.scoring.statements import LONGEST_PHRASE, stated_answers, without_reasoning

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_TEENS = "fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(f"{_UNITS} {_TEENS}".split())}
_WORDS |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)}

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n。]")
_CONCLUSION = re.compile(r"[.!?\n]\s{1,8}(?:Therefore|Thus|Hence|So)\b")
_REASON = re.compile(r"(?i)\b(?:because|since|as there|given that)\b|因为")
_REMARK = re.compile(r"(?<=\s)\((?!or )(?=[^()]*(?:[A-Za-z]{2}|[=°]))[^()]*\)")
_OPENING = re.compile(r"(.{1,40}?)\n\s{0,8}\n(?=[*(]{0,2}[^\W\d])")
_AFTERWORD = re.compile(
    r"(?i)[\W_]{0,8}(?:check|verification|to verify|let me know)(?: ?[:*,]| if)"
)
_SPELT_SIGN = re.compile(r"(?i:\bnegative |(?:^|(?<=is ))minus |负)(?=\$?\d)")
_BOLD = re.compile(r"\*\*([^*]+)\*\*")
_ASKED_UNIT = re.compile(r"(?i)\b(?:how many|in) ([a-z]+?)s\b")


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

    Reasoning is ignored, and the last stated answer wins. Failing one, it is a number that opens
    the reply on its own, or is read from the last sentence that has one; but not if the reply was
    cut off in mid-thought. `question` helps to tell the answer from figures that are only repeated.
    """
    text = without_reasoning(reply)
    for phrase in stated_answers(text, cut_off=cut_off):
        if _has_digit(phrase) or _spelt(phrase) is not None:
            return read_number(phrase, question=question)
    if cut_off:
        return None
    opening = _OPENING.match(text.lstrip())
    if opening and (number := parse_number(opening[1])) is not None:
        return number
    for sentence in reversed(_SENTENCE_END.split(text[-4 * LONGEST_PHRASE :])):
        if _has_digit(sentence) and not _AFTERWORD.match(sentence):
            return _read(sentence[-LONGEST_PHRASE:], question, last=True)
    return _spelt(text)


def read_number(answer: str, *, question: str = "") -> Number | None:
    """The number in a short answer, such as `8 + 14 = 22 pens` or `After 2 years, $600`.

    None if it holds no number, a choice or list of them, or an expression such as `6√2`.
    """
    answer = answer[-LONGEST_PHRASE:]
    conclusion = _CONCLUSION.split(answer)[-1]
    return _read(conclusion if _has_digit(conclusion) else answer, question, last=False)


def _read(phrase: str, question: str, *, last: bool) -> Number | None:
    if (whole := parse_number(phrase)) is not None:
        return whole
    text = _main_part(_SPELT_SIGN.sub("-", plain_maths(phrase)))
    if not (mentions := list(mentions_in(text, question))):
        return _spelt(text)
    given = {mention.value for mention in mentions_in(plain_maths(question))}
    asked = _ASKED_UNIT.findall(question)[-1:]
    wordy = len(re.findall("[a-z]{3,}", text)) > 4
    candidates = [mention for mention in mentions if mention.is_result][-1:] or mentions
    preferences: tuple[Callable[[Mention], bool], ...] = (
        lambda mention: not mention.is_denied,
        lambda mention: not mention.is_adjective,
        lambda mention: mention.stands_alone or last or not wordy,
        lambda mention: mention.value not in given or not mention.stands_alone,
        lambda mention: not mention.is_circumstance,
        lambda mention: mention.unit in asked,
    )
    for prefer in preferences:
        candidates = list(filter(prefer, candidates)) or candidates
    chosen = candidates[-1 if last else 0]
    doubtful = chosen.is_denied or any(map(chosen.rivals, mentions))
    return chosen.value if chosen.stands_alone and not doubtful else None


def _main_part(text: str) -> str:
    """The one number in bold; else the text without its reasons and remarks, if a number stays."""
    if len(bold := list(filter(_has_digit, _BOLD.findall(text)))) == 1 and ":" not in bold[0][-2:]:
        text = bold[0]
    text = re.sub(" +", " ", text.replace("**", ""))
    plain = _REMARK.sub("", text)
    claim = _REASON.split(plain)[0]
    if _SENTENCE_END.search(claim):  # it is working, which goes on after the reason
        claim = plain
    return next(filter(_has_digit, (claim, plain)), text)


def _has_digit(text: str) -> bool:
    return any(map(str.isdecimal, text))


def _spelt(text: str) -> int | None:
    """A small number in words, alone or with its unit: `forty-two`, `five apples`."""
    first, *rest = re.findall(r"[a-z]+", text[:LONGEST_PHRASE].lower()) or [""]
    value = _WORDS.get(first)
    if value and value >= 20 and rest and 0 < _WORDS.get(rest[0], 0) < 10:
        value += _WORDS[rest.pop(0)]
    if len(rest) > 1 or set(rest) & {*_WORDS, *SCALES, "hundred", "half", "third", "quarter"}:
        return None
    return value
