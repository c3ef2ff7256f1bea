"""Finding the yes or no that a reply gives as its answer."""

import re
import unicodedata
from typing import Literal

from pytest_edueval.scoring.statements import without_reasoning

# Every repeat below is bounded, so the time taken is linear in the reply.
_DRESS = r"(?:[\s*_`$\"'“”‘’#>(\[{-]|\\(?:boxed|textbf|text)){0,16}"
# "No" is also the start of "no table" and "no doubt", so what follows must set it apart.
_APART = (
    r"(?=[*_`$\"'”’)\]}]{0,4}(?:[ \t]{0,4}(?:[\n.,;:!(]|$)|[ \t]{0,4}[–—]| -"
    r"| (?:it|its|the|this|that|these|they|there|i|because|since|as|but|and|not)\b))"
)
_WORD = rf"(?P<word>yes(?![^\W_])|no{_APART})"
_HEDGE = re.compile(r"\b(?:yes|no)[*\"'”’]{0,3} ?(?:/|\bn?or\b|\band\b) ?[*\"'“‘]{0,3}(?:yes|no)\b")
_STATED = re.compile(
    r"\b(?:answer|verdict|conclusion|decision|aligns|aligned|alignment)\b[*_\"']{0,3}"
    r"(?: ?(?:[:=]|\b(?:is|would be|must be|here|therefore|clearly|still|then)\b,?)){1,4}"
    rf"{_DRESS}{_WORD}|\\boxed{_DRESS}(?P<boxed>yes|no)\b"
)
_LEADING = re.compile(_DRESS + _WORD)
_ANYWHERE = re.compile(rf"(?<![^\W_])(?<!not )(?<!not say )(?<!n't say ){_WORD}")


def answer_text(reply: str) -> str:
    """A reply without its reasoning, and with full-width characters made plain."""
    return unicodedata.normalize("NFKC", without_reasoning(reply)).replace("\r\n", "\n").strip()


def extract_yes_no(reply: str, *, cut_off: bool = False) -> Literal["yes", "no"] | None:
    """The word that a reader would take as the reply's answer, or None.

    The last stated answer wins. Failing one, the reply may start with the word, or else end on
    it; but not if it was cut off in mid-thought. "Yes and no" is no answer.
    """
    text = _HEDGE.sub("?", answer_text(reply).lower())
    words = [match["word"] or match["boxed"] for match in _STATED.finditer(text)]
    if not words and (leading := _LEADING.match(text)):
        words = [leading["word"]]
    if not words and not cut_off:
        words = [match["word"] for match in _ANYWHERE.finditer(text)]
    if not words:
        return None
    return "yes" if words[-1] == "yes" else "no"
