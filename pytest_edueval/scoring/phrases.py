"""Finding the short text that a reply gives as its answer, and comparing it."""

import re
from collections import deque

from pytest_edueval.scoring.normalising import UNSPACED, fold, normalise
from pytest_edueval.scoring.statements import (
    HEADING,
    LONGEST_PHRASE,
    NOT_MEANT,
    closing_brace,
    without_reasoning,
)

_CUE = re.compile(
    rf"{HEADING}|\b{NOT_MEANT}(?i:answer)[*_\"' ]{{0,4}}[:：]"
    rf"|(?i:(?:^|\b(?:the|my|final|correct|right) ){NOT_MEANT}answer(?: to \w+ question)? is\b:?)"
    r"|答案[*]{0,2}(?:[是为][:：]?|[:：])|答[:：]"
    r"|(?P<box>\\boxed\{)"
)
_LINE = re.compile(r"(.*?)(\n|</answer>|\Z)")
_JSON_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
_MATHS = re.compile(r"\$([^$]+)\$\.?|\\\((.+)\\\)\.?|\\(?:text|textbf|mathrm)\{([^{}]+)\}")
_LABEL = re.compile(r"[*#\s]{0,8}(?:(?i:(?:final )?answer)|答案?)[*]{0,2}[:：][*]{0,2}")
# A full stop after a short word may end an abbreviation: St. Louis.
_REMARK = re.compile(
    r"(?<=\w{3})[*\"]{0,2}[.!] (?=[A-Z])|。|,? (?:because|since) |，因为| \((?!or |not )"
    r"|\n\s{0,8}\n| — |(?i:(?<=^yes)|(?<=^no)|(?<=^true)|(?<=^false))[,.!] (?!(?:or|and|but) )"
)
_TRUTHS = {"true": "yes", "false": "no"}
# In a formula these have a meaning, which `normalise` overlooks.
_SIGN = re.compile(r"[()\[\]!']")
_OPERATION = re.compile(r"[+/^=<>]|[(\[].*[)\]]|\d!")
_WORD = rf"[^\W_{UNSPACED}]"


def extract_text(reply: str, *, cut_off: bool = False) -> str | None:
    """The rest of the line that last announces the answer, or failing one the whole reply.

    A line or a reply that the token limit interrupted is no answer.
    """
    text = without_reasoning(reply).strip()
    for cue in deque(_CUE.finditer(text), maxlen=1):
        rest = text[cue.end() : cue.end() + LONGEST_PHRASE].lstrip("* \t\r\n")
        line, ended = _LINE.findall(rest)[0]
        is_json = text[cue.start() - 1 : cue.start()] == '"'
        if cue["box"] and (end := closing_brace(rest)) is not None:
            line = rest[:end]
        elif is_json and (string := _JSON_STRING.match(rest)):
            line = string[1]
        elif cut_off and not ended:
            return None
        elif is_json:
            line = line.strip('"}, ')
        return _without_maths(line.strip()) or None
    return None if cut_off else text or None


def _without_maths(text: str) -> str:
    while dressed := _MATHS.fullmatch(text):
        text = dressed[dressed.lastindex or 0].strip()
    return text


def without_label(reply: str) -> str | None:
    """A whole reply as an answer: without its reasoning, or an `Answer:` before it."""
    text = without_reasoning(reply).strip()
    label = _LABEL.match(text)
    return text[label.end() if label else 0 :].strip() or None


def same_text(answer: str, reference: str) -> bool:
    """Whether they agree once normalised. A reason or a remark may follow the answer."""
    answer = answer[: LONGEST_PHRASE + 2 * len(reference)]
    reference = _without_maths(reference)
    readings = [_without_maths(answer), _without_maths(_REMARK.split(answer, maxsplit=1)[0])]
    if _is_formula(reference):
        signs = _SIGN.findall(fold(reference))
        readings = [each for each in readings if _SIGN.findall(fold(each)) == signs]
    return _meaning(reference) in map(_meaning, readings)


def _is_formula(text: str) -> bool:
    has_word = re.search(rf"(?<![\\\w])[^\W\d]{{3}}|[{UNSPACED}]", text)
    return not has_word and bool(_OPERATION.search(text[:LONGEST_PHRASE]))


def _meaning(text: str) -> str:
    plain = normalise(text)
    return _TRUTHS.get(plain, plain)


def contains(reply: str, reference: str) -> bool:
    """Whether the reference stands in the reply as whole words: `12` is not in `3.12` or `120`."""
    wanted = " ".join(_plain(reference).rstrip(".。").split()) or reference
    before = rf"(?<!{_WORD})(?<!\d[.,])" if re.match(_WORD, wanted[0]) else ""
    if wanted[0].isdecimal():
        before += r"(?<!\s-)(?<!^-)"
    after = rf"(?!{_WORD}|[+#]|(?<=\d)[.,]\d)" if re.match(_WORD, wanted[-1]) else ""
    return bool(re.search(before + re.escape(wanted) + after, " ".join(_plain(reply).split())))


def _plain(text: str) -> str:
    return fold(text).translate(str.maketrans("‘’“”–—−", "''\"\"---", "*`"))
