"""Finding the options that a reply picks, when it may pick any number of them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from string import ascii_uppercase
from typing import Literal

from pytest_edueval.scoring.letters import DENIED, DRESS, HEDGE, NEGATION, WORD_FOLLOWS
from pytest_edueval.scoring.normalising import narrow
from pytest_edueval.scoring.reading import Candidates, Reader, read_answer
from pytest_edueval.scoring.statements import LONGEST_PHRASE, Statement

Letters = tuple[str, ...]

_CLOSE = r"[*_`$\"'”’)\]}>]{0,6}"
_NOUN = r"(?i:(?:options?|choices?|letters?|topics?|skills?|standards?) )?"
_TOKEN = re.compile(rf"{DRESS}{_NOUN}{DRESS}([A-Za-z]{{1,6}})(?![^\W_]|['’-][a-z]|\.[A-Za-z0-9])")
_JOIN = re.compile(rf"{_CLOSE}(?:\.?[ ]?[,;、/&+]\s{{0,12}}(?:(?i:and) )?| (?i:and) (?:also )?| )")
_LIST_END = re.compile(rf"{_CLOSE}(?:[ \t]{{0,4}}(?:\n|$)|[.:)\]\"]| [-–—(])")
_NONE = re.compile(
    rf"(?i){DRESS}(?:none(?![^\W_])(?! of the others?\b)|n/a\b|\[\s?\]"
    r"|no (?:options?|topics?|skills?|standards?)\b)"
)
_BULLET = r"[ \t]{0,8}(?:[-•] |\d{1,2}[.)] )?"
_LINE = re.compile(rf"(?m)^{_BULLET}")
_LINE_END = re.compile(rf"{_CLOSE}\.?{_CLOSE}[ \t]{{0,4}}(?:\n|$)")
_INTRODUCED = re.compile(rf":[*_ ]{{0,4}}\n{{1,2}}{_BULLET}")
_NEXT_GLOSSED = re.compile(rf"\n{_BULLET}|(?:[,;](?: and)?| and) (?=[*(]{{0,3}}[A-Z])")
_COMMENTARY = re.compile(r"(?i)[*_#]{0,4}(?:explanation|reason|note|the other|not |why)")
_CAPITAL = re.compile(r"(?<![^\W_])(?<![.'’\\/-])(?=[A-Z]{1,2}\b)")


def letter_of(position: int) -> str:
    """A to Z, then AA, AB and so on."""
    above, last = divmod(position, 26)
    return (letter_of(above - 1) if above else "") + ascii_uppercase[last]


def position_of(letter: str) -> int:
    """The inverse of `letter_of`."""
    above = position_of(letter[:-1]) + 1 if len(letter) > 1 else 0
    return above * 26 + ascii_uppercase.index(letter[-1])


def extract_letters(reply: str, options: int, *, cut_off: bool = False) -> Letters | None:
    """The letters that a reply picks: `()` for none of them, and None for no answer.

    `options` is how many there are. A listed letter beyond them is kept.
    """
    return read_answer(narrow(reply), _LettersReader(options), cut_off=cut_off)


@dataclass(frozen=True)
class _LettersReader(Reader[Letters]):
    cue = re.compile(
        r"(?i)\b(?:(?:correct|best|final|matching) (?:options?|choices?)[*_]{0,3}(?::| is| are)"
        r"|(?<!not )(?<!n't )(?:choose|pick|select|go with|say)\b)"
    )

    options: int

    def stated(self, statement: Statement) -> Candidates[Letters]:
        text = statement.text.lstrip("-•[ \n") or statement.text
        if text == "]" or statement.text == "[]":
            return [()]
        return self._listed_at(text, 0)

    def opening(self, text: str, *, cut_off: bool) -> Candidates[Letters]:
        start = _line_starts(text[:LONGEST_PHRASE])[0]
        shape = _shape(text, start, self.options)
        return self._listed_at(text, start) if shape == "bare" or (shape and cut_off) else []

    def prose(self, text: str) -> Candidates[Letters]:
        """The list that closes the text, else one that opens it or follows a colon, else any."""
        text = text[-4 * LONGEST_PHRASE :]
        lines = _line_starts(text)
        closing = takewhile(lambda at: _shape(text, at, self.options) == "bare", reversed(lines))
        introduced = [match.end() for match in _INTRODUCED.finditer(text)]
        for start in (*list(closing)[-1:], lines[0], *introduced[-1:]):
            if _shape(text, start, self.options) and (listed := self._listed_at(text, start)):
                return listed
        return _mentioned(text, self.options)

    def _listed_at(self, text: str, start: int) -> list[Letters]:
        found = _answer_at(text, start, self.options)
        return [] if found is None else [found]


def _line_starts(text: str) -> list[int]:
    return [match.end() for match in _LINE.finditer(text)]


def _shape(text: str, start: int, options: int) -> Literal["bare", "glossed"] | None:
    """Whether a line is a list and no more, or a label followed by its text, or neither."""
    if none := _NONE.match(text, start):
        return "bare" if _LINE_END.match(text, none.end()) else "glossed"
    if (found := _list_at(text, start, options)) is None:
        return None
    if _LINE_END.match(text, found[1]):
        return "bare"
    return "glossed" if _LIST_END.match(text, found[1]) else None


def _answer_at(text: str, start: int, options: int) -> Letters | None:
    """A list may go on past each option's text, and over further lines of the same shape."""
    if _NONE.match(text, start):
        return ()
    if (found := _list_at(text, start, options)) is None:
        return None
    (picks, end), shape = found, _shape(text, start, options)
    if shape is None or len(picks) > 1:
        return _ordered(picks)
    for place in (_NEXT_GLOSSED if shape == "glossed" else _LINE).finditer(text, end):
        if _COMMENTARY.match(text, place.end()):
            break
        if _shape(text, place.end(), options) != shape:
            if shape == "bare" and text[place.end() : place.end() + 1] != "\n":
                break
        elif more := _list_at(text, place.end(), options):
            if set(more[0]) & set(picks):
                break
            picks = picks + more[0]
    recites = shape == "glossed" and len(picks) >= max(options, 4)
    return None if recites else _ordered(picks)


def _list_at(text: str, start: int, options: int) -> tuple[list[str], int] | None:
    """The letters listed from `start`, and where they end. A hedge or a denial lists nothing."""
    picks: list[str] = []
    end = start
    while len(picks) <= 2 * options + 8 and (token := _TOKEN.match(text, start)):
        if not (meant := _meaning(text, token, options)):
            break
        if picks and DENIED.match(text, token.end()) and "and" not in text[end : token.start()]:
            break  # as in "A, B is not"
        picks, end = picks + meant, token.end()
        if not (join := _JOIN.match(text, end)):
            break
        start = join.end()
    if not picks or HEDGE.match(text, end) or DENIED.match(text, end):
        return None
    words = all(len(pick) > 1 or pick == "I" for pick in picks)  # such as "OK"
    return None if words and min(map(position_of, picks)) >= options else (picks, end)


def _meaning(text: str, token: re.Match[str], options: int) -> list[str]:
    """The letters that a token stands for: none if it is a word."""
    written, end = token[1], token.end()
    letter = written.upper()
    is_option = len(letter) <= 2 and position_of(letter) < options
    if written != letter:  # a small letter is a label only when it is set apart
        apart = _LIST_END.match(text, end) or text.startswith((",", " and "), end)
        return [letter] if is_option and len(letter) == 1 and apart else []
    if letter in ("A", "I") and WORD_FOLLOWS.match(text, end):
        return []
    if is_option or len(letter) == 1:
        return [letter]
    if list(letter) == sorted(set(letter)) and position_of(letter[-1]) < min(options, 13):
        return list(letter)  # "ACD"; past M, such a run is likelier a word, as "NO" is
    return [letter] if len(letter) == 2 else []


def _mentioned(text: str, options: int) -> Candidates[Letters]:
    """The lists of options that a reply speaks of without denying them."""
    lists, end = set(), 0
    for capital in _CAPITAL.finditer(text):
        if HEDGE.match(text, capital.start() + 1):
            return [None]
        if capital.start() >= end and (found := _list_at(text, capital.start(), options)):
            picks, end = found
            if max(map(position_of, picks)) < options and not _is_negated(text, capital.start()):
                lists.add(_ordered(picks))
    if re.search(r"(?i)\bnone\b(?! of the others?\b)", text):
        lists.add(())
    return list(lists)


def _is_negated(text: str, at: int) -> bool:
    return bool(NEGATION.search(text[max(0, at - 12) : at]))


def _ordered(picks: Iterable[str]) -> Letters:
    return tuple(sorted(set(picks), key=position_of))
