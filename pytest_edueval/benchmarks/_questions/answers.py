"""The answer in a reply, in such a form that it equals the item's target when it is right."""

from collections.abc import Sequence

from pytest_edueval.core.items import Item
from pytest_edueval.core.requests import Reply
from pytest_edueval.scoring.letters import extract_letter
from pytest_edueval.scoring.normalising import fold
from pytest_edueval.scoring.numbers import extract_number, parse_number
from pytest_edueval.scoring.phrases import contains, extract_text, same_text, without_label


def chosen_letter(item: Item, reply: Reply) -> str | None:
    """A reply may give the option's letter, or its text."""
    letters: str = item.meta["letters"]
    said = extract_text(reply.text, cut_off=reply.cut_off) or ""
    named = [letters[position] for position in _named_options(said, item.options)]
    letter = extract_letter(reply.text, letters, cut_off=reply.cut_off)
    # The C of "Vitamin C" is no label, but a C alone is one, since a letter was asked for.
    if len(named) == 1 and (letter is None or sum(map(str.isalnum, said)) > 1):
        return named[0]
    return letter


def _named_options(said: str, options: Sequence[str]) -> list[int]:
    exact = [n for n, option in enumerate(options) if said.rstrip(".") == option]
    return exact or [n for n, option in enumerate(options) if said and same_text(said, option)]


def given_number(item: Item, reply: Reply) -> object:
    number = extract_number(reply.text, cut_off=reply.cut_off, question=item.question)
    return item.target if number in map(parse_number, item.meta["answers"]) else number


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
