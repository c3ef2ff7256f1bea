"""Finding the short text that a reply gives as its answer, and comparing it."""

import re
from collections import deque

from pytest_edueval.scoring.normalising import UNSPACED, fold, normalise
from pytest_edueval.scoring.statements import LONGEST_PHRASE, without_reasoning

_CUE = re.compile(
    r"(?i:\banswer[*_\"' ]{0,4}[:：]|(?:^|\b(?:the|my|final|correct|right) )answer is\b:?)"
    r"|答案[*]{0,2}(?:[是为][:：]?|[:：])|答[:：]"
    r"|(?P<box>\\boxed\{(?:\\text(?:bf)?\{)?)"
)
_LABEL = re.compile(r"[*#\s]{0,8}(?:(?i:(?:final )?answer)|答案?)[*]{0,2}[:：][*]{0,2}")
# A full stop after a short word may end an abbreviation: St. Louis.
_REMARK = re.compile(
    r"(?<=\w{3})[*\"]{0,2}[.!] (?=[A-Z])|。|,? (?:because|since) |，因为| \((?!or )"
)
_WORD = rf"[^\W_{UNSPACED}]"


def extract_text(reply: str, *, cut_off: bool = False) -> str | None:
    """The rest of the line that last announces the answer, or failing one the whole reply.

    A line or a reply that the token limit interrupted is no answer.
    """
    text = without_reasoning(reply).strip()
    for cue in deque(_CUE.finditer(text), maxlen=1):
        rest = text[cue.end() : cue.end() + LONGEST_PHRASE].lstrip("* \t\r\n")
        line, ended, _ = rest.partition("}" if cue["box"] else "\n")
        if cut_off and not ended:
            return None
        if text[cue.start() - 1 : cue.start()] == '"':  # the value of a JSON key
            line = line.strip('"}, ')
        return line.strip() or None
    return None if cut_off else text or None


def without_label(reply: str) -> str | None:
    """A whole reply as an answer: without its reasoning, or an `Answer:` before it."""
    text = without_reasoning(reply).strip()
    label = _LABEL.match(text)
    return text[label.end() if label else 0 :].strip() or None


def same_text(answer: str, reference: str) -> bool:
    """Whether they agree once normalised. A reason or a remark may follow the answer."""
    wanted = normalise(reference)
    answer = answer[: LONGEST_PHRASE + 2 * len(reference)]
    return wanted in (normalise(answer), normalise(_REMARK.split(answer, maxsplit=1)[0]))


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
