"""Finding the options that a reply picks, when it may pick any number of them."""

import re
from collections.abc import Iterable
from string import ascii_uppercase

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
    r"|(?=\\boxed)"
)
_PICKED = re.compile(r"(?i)\b(?:choose|pick|select|go with|say)\b:? ")
_LINE = re.compile(r"(?m)^[ \t]{0,8}(?:[-•] |\d{1,2}[.)] )?")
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
    for pattern in (_JSON_KEY, _STATED):
        for match in reversed(list(pattern.finditer(text))):
            if (found := _answer_at(text, match.end(), options)) is not None:
                return found
    lines = [match.end() for match in _LINE.finditer(text)]
    closing = None if cut_off else _bare_line(text, lines[-1], options)
    opening = _answer_at(text, lines[0], options, set_apart=True)
    if closing is not None and opening is None:
        return closing
    if opening is not None or cut_off:
        return opening
    for match in reversed(list(_PICKED.finditer(text))):
        if not _is_negated(text, match.start()) and (
            picked := _list_at(text, match.end(), options)
        ):
            return _ordered(picked[0])
    return _mentioned(text, options)


def _answer_at(text: str, start: int, options: int, *, set_apart: bool = False) -> Letters | None:
    if _NONE.match(text, start):
        return ()
    if (found := _list_at(text, start, options)) is None:
        return None
    picks, end = found
    if set_apart and not _LIST_END.match(text, end):
        return None
    # Picks are often listed one to a line, each with its text.
    for line in _LINE.finditer(text, end):
        more = _list_at(text, line.end(), options)
        if more and _LIST_END.match(text, more[1]):
            if len(found[0]) > 1 or set(more[0]) & set(picks):
                break  # these lines go on to discuss the options
            picks = picks + more[0]
        elif text[line.end() : line.end() + 12].lower().startswith(("expla", "reason", "note")):
            break
    recites = picks != found[0] and len(picks) >= max(options, 3)
    return None if recites else _ordered(picks)


def _bare_line(text: str, start: int, options: int) -> Letters | None:
    """The picks of a last line that holds nothing else."""
    if none := _NONE.match(text, start):
        return () if len(text) - none.end() < 4 else None
    found = _list_at(text, start, options)
    return _ordered(found[0]) if found and len(text) - found[1] < 4 else None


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
