"""The answer in a reply, in such a form that it equals the item's target when it is right."""

import re
from collections.abc import Sequence
from fractions import Fraction

from pytest_edueval.core.items import Item
from pytest_edueval.core.requests import Reply
from pytest_edueval.scoring.letters import extract_letter
from pytest_edueval.scoring.normalising import fold
from pytest_edueval.scoring.numbers import extract_number, parse_number
from pytest_edueval.scoring.numerals import as_number
from pytest_edueval.scoring.phrases import contains, extract_text, same_text, without_label

_LONE_CAPITAL = re.compile(r"(?<![\w'’])[A-Z](?![\w'’])")
_DOUBT = re.compile(
    r"(?i)\b(?:not?|never|neither|none|cannot|except|unsure|or)\b|n['’]t|[不没无非或?？]"
)


def chosen_letter(item: Item, reply: Reply) -> str | None:
    """A reply may give the option's letter, or its text."""
    letters: str = item.meta["letters"]
    said = extract_text(reply.text, cut_off=reply.cut_off) or ""
    named = [letters[position] for position in _named_options(said, item.options)]
    letter = extract_letter(_as_labels(reply.text, item), letters, cut_off=reply.cut_off)
    # An option may be called C, but a C alone is a label, since a letter was asked for.
    if len(named) == 1 and (letter is None or sum(map(str.isalnum, said)) > 1):
        return named[0]
    if letter is None and len(spoken := _spoken_of(said, item)) == 1:
        return letters[spoken[0]]
    return letter


def _as_labels(reply: str, item: Item) -> str:
    """The C of the option "Vitamin C" is no label, so that option's own takes its place."""
    labels = {
        option.lower(): f"({letter})"
        for letter, option in zip(item.meta["letters"], item.options, strict=False)
        if _LONE_CAPITAL.search(option) and sum(map(str.isalnum, option)) > 1
    }
    if not labels:
        return reply
    texts = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    return re.sub(rf"(?i)(?<!\w)(?:{texts})(?!\w)", lambda m: labels.get(m[0].lower(), m[0]), reply)


def _spoken_of(said: str, item: Item) -> list[int]:
    """The options that a sentence holds, unless it may be denying them."""
    values = [parse_number(option) for option in item.options]
    if _DOUBT.search(said):
        return []
    if None not in values:
        number = extract_number(said, question=item.question)
        return [n for n, value in enumerate(values) if value == number]
    return [n for n, text in enumerate(item.options) if len(text) > 1 and contains(said, text)]


def _named_options(said: str, options: Sequence[str]) -> list[int]:
    exact = [n for n, option in enumerate(options) if said.rstrip(".") == option]
    return exact or [n for n, option in enumerate(options) if said and same_text(said, option)]


def given_number(item: Item, reply: Reply) -> object:
    number = extract_number(reply.text, cut_off=reply.cut_off, question=item.question)
    if number is None:
        return None
    percent = bool(
        re.search(rf"(?<![\d.]){re.escape(str(number))}[.0]* ?(?:\\?%|percent)", reply.text)
    )
    for right in item.meta["answers"]:
        # 25% is 25 to one who leaves the sign off, and 0.25 to one who converts it.
        scale = Fraction(100) ** (("%" in right) - percent)
        if parse_number(right) in (number, as_number(Fraction(str(number)) * scale)):
            return item.target
    return number


def given_text(item: Item, reply: Reply) -> object:
    """A wrong answer is folded, so that samples which differ only in case vote together."""
    said = extract_text(reply.text, cut_off=reply.cut_off)
    # The reference may itself hold words such as "the answer is".
    readings = [said] if reply.cut_off else [said, without_label(reply.text)]
    if any(each and same_text(each, right) for each in readings for right in item.meta["answers"]):
        return item.target
    return said and fold(said)


def contained_text(item: Item, reply: Reply) -> object:
    said = without_label(reply.text)
    if said and any(contains(said, right) for right in item.meta["answers"]):
        return item.target
    numbers = {parse_number(right) for right in item.meta["answers"]} - {None}
    if numbers and extract_number(reply.text, cut_off=reply.cut_off) in numbers:
        return item.target
    return None if reply.cut_off else said
