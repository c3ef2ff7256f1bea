"""Finding the options that a reply picks, when it may pick any number of them."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from string import ascii_uppercase
from typing import Literal

from pytest_edueval.scoring.yes_no import answer_text

Letters = tuple[str, ...]

# Every repeat below is bounded, so the time taken is linear in the reply.
_OPEN = r"(?:[ \t*_`$\"'“‘(\[{<]|\\(?:boxed|textbf|text)){0,12}"
_CLOSE = r"[*_`$\"'”’)\]}>]{0,6}"
_NOUN = r"(?i:(?:options?|choices?|letters?|topics?|skills?|standards?) )?"
_TOKEN = re.compile(rf"{_OPEN}{_NOUN}{_OPEN}([A-Za-z]{{1,6}})(?![^\W_]|['’-][a-z]|\.[A-Za-z0-9])")
_JOIN = re.compile(rf"{_CLOSE}(?:\.?[ ]?[,;、/&+]\s{{0,12}}(?:(?i:and) )?| (?i:and) (?:also )?| )")
_HEDGE = re.compile(rf"{_CLOSE},? or {_OPEN}[A-Z]{{1,2}}\b")
_LIST_END = re.compile(rf"{_CLOSE}(?:[ \t]{{0,4}}(?:\n|$)|[.:)\]\"]| [-–—(])")
_WORD_FOLLOWS = re.compile(
    r" (?!(?:is|are|and|or|because|since|as|only|which|both|seems?|fits?|appl(?:y|ies)|aligns?)\b)"
    r"[a-z0-9]"
)
_DENIED = re.compile(
    rf"{_CLOSE} (?:(?:is|are|does|do)(?: not\b|n['’]t)|(?:is|are) (?:wrong|incorrect|unrelated))"
)
_NEGATION = re.compile(r"(?i)(?:\bnot|n['’]t|\bnor|\bneither|\bunlike|\bthan)\b[ (*]{0,3}$")
_NONE = re.compile(
    rf"(?i){_OPEN}(?:none(?![^\W_])(?! of the others?\b)|n/a\b|\[\s?\]"
    r"|no (?:options?|topics?|skills?|standards?)\b)"
)
_NONE_ANYWHERE = re.compile(r"(?i)\bnone\b(?! of the others?\b)")
_JSON_KEY = re.compile(r"(?i)[\"']answers?[\"']\s{0,4}:\s{0,8}(?:\[\s{1,12}(?=[\"']))?")
_STATED = re.compile(
    r"(?i)\b(?:answers?|(?:correct|best|final|matching) (?:options?|choices?))\b[*_]{0,3}"
    r"(?: ?(?:[:=]|\b(?:is|are|would be|here|therefore|then)\b,?)[*_]{0,3}){1,4}\s{0,4}(?:[-•] )?"
    r"|(?m:^)[#* ]{0,8}(?:final )?answers?[* ]{0,4}\n\s{0,4}|(?=\\boxed)"
)
_PICKED = re.compile(r"(?i)\b(?:choose|pick|select|go with|say)\b:? ")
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
    above = position_of(letter[:-1]) + 1 if len(letter) > 1 else 0
    return above * 26 + ascii_uppercase.index(letter[-1])


def extract_letters(reply: str, options: int, *, cut_off: bool = False) -> Letters | None:
    """The letters that a reader would take as the reply's picks: `()` for none, None for no answer.

    The last stated answer wins, in JSON or in words. Failing one, the reply may start or end with
    its list, pick in so many words, or mention just one list; but a reply that was cut off in
    mid-thought only counts if it starts with it. A listed letter beyond the options is kept.
    """
    text = answer_text(reply)
    for start in _places(text, options, cut_off):
        if (found := _answer_at(text, start, options)) is not None:
            return found
    return None if cut_off else _mentioned(text, options)


def _places(text: str, options: int, cut_off: bool) -> Iterator[int]:
    """Where the answer may start, likeliest first."""
    for pattern in (_JSON_KEY, _STATED):
        yield from reversed([match.end() for match in pattern.finditer(text)])
    lines = [match.end() for match in _LINE.finditer(text)]
    if _shape(text, lines[0], options) == "bare":
        yield lines[0]
    if not cut_off:
        closing = takewhile(lambda line: _shape(text, line, options) == "bare", reversed(lines))
        yield from list(closing)[-1:]
        picked = (m.end() for m in _PICKED.finditer(text) if not _is_negated(text, m.start()))
        yield from reversed(list(picked))
    introduced = [] if cut_off else [match.end() for match in _INTRODUCED.finditer(text)]
    yield from (line for line in (lines[0], *introduced[-1:]) if _shape(text, line, options))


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
        if picks and _DENIED.match(text, token.end()) and "and" not in text[end : token.start()]:
            break  # as in "A, B is not"
        picks, end = picks + meant, token.end()
        if not (join := _JOIN.match(text, end)):
            break
        start = join.end()
    if not picks or _HEDGE.match(text, end) or _DENIED.match(text, end):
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
    if letter in ("A", "I") and _WORD_FOLLOWS.match(text, end):
        return []
    if is_option or len(letter) == 1:
        return [letter]
    if list(letter) == sorted(set(letter)) and position_of(letter[-1]) < min(options, 13):
        return list(letter)  # "ACD"; past M, such a run is likelier a word, as "NO" is
    return [letter] if len(letter) == 2 else []


def _mentioned(text: str, options: int) -> Letters | None:
    """The one list of options that a reply speaks of without denying it."""
    lists, end = set(), 0
    for capital in _CAPITAL.finditer(text):
        if _HEDGE.match(text, capital.start() + 1):
            return None
        if capital.start() >= end and (found := _list_at(text, capital.start(), options)):
            picks, end = found
            if max(map(position_of, picks)) < options and not _is_negated(text, capital.start()):
                lists.add(_ordered(picks))
    if _NONE_ANYWHERE.search(text):
        lists.add(())
    return lists.pop() if len(lists) == 1 else None


def _is_negated(text: str, at: int) -> bool:
    return bool(_NEGATION.search(text[max(0, at - 12) : at]))


def _ordered(picks: Iterable[str]) -> Letters:
    return tuple(sorted(set(picks), key=position_of))
