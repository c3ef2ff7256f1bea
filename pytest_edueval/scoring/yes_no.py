"""Finding the yes or no that a reply gives as its answer."""

import re
from typing import Literal

from pytest_edueval.scoring import vocabulary as words
from pytest_edueval.scoring.normalising import fold
from pytest_edueval.scoring.reading import Candidates, Reader, read_answer
from pytest_edueval.scoring.statements import LONGEST_PHRASE, Statement, is_aside

YesNo = Literal["yes", "no"]

_DRESS = r"(?:[\s*_`$\"'“”‘’#>(\[{-]|\\(?:boxed|textbf|text)){0,16}"
# "No" is also the start of "no table" and "no doubt", so what follows must set it apart.
_APART = (
    r"(?=[*_`$\"'”’)\]}]{0,4}(?:[ \t]{0,4}(?:[\n.,;:!(。、–—]|$)| -"
    r"| (?:it|its|the|this|that|these|they|there|i|because|since|as|but|and|not)\b))"
)
_EITHER = rf"(?:{words.YES}|{words.NO})"
_WORD = re.compile(
    rf"(?<![^\W_])(?<!not )(?<!n't )(?<!not say )(?<!n't say )"
    rf"(?:(?P<hedge>{_EITHER}[*\"'”’,]{{0,3}} ?\(?(?:/|\bnor\b|{words.OR}|{words.AND})"
    rf" ?(?:maybe )?[*\"'“‘]{{0,3}}{_EITHER}(?![^\W_]))"
    rf"|(?P<yes>yes(?![^\W_]|\?)|(?:{words.YES}){_APART})"
    rf"|(?:{words.NO}){_APART}(?![,.!] {words.REFUSAL}))"
)


def extract_yes_no(reply: str, *, cut_off: bool = False, question: str = "") -> YesNo | None:
    """The word that a reply gives as its answer, or None. "Yes and no" is no answer."""
    return read_answer(reply, _YesNoReader(), cut_off=cut_off, question=question)


def parse_yes_no(key: str) -> YesNo | None:
    """The meaning of a key that is just such a word, as `True` and `Nein` are."""
    word = _WORD.fullmatch(fold(key).strip(" .。"))
    return _meaning(word) if word else None


class _YesNoReader(Reader[YesNo]):
    cue = re.compile(
        r"(?i)\b(?:verdict|conclusion|decision|align(?:s|ed|ment))[*_\"']{0,3}(?::| is)"
    )

    def stated(self, statement: Statement) -> Candidates[YesNo]:
        word = _WORD.match(re.sub(f"^{_DRESS}", "", fold(statement.line)))
        return [_meaning(word)] if word else []

    def opening(self, text: str, *, cut_off: bool) -> Candidates[YesNo]:
        opening = self.stated(Statement("prose", text[:LONGEST_PHRASE], 0))
        # A reply that opens with one word may still close on the other: "So, no."
        last_clause = re.split(r"[,:.\n]\s|\n|\b[Ss]o ", text[-LONGEST_PHRASE:].strip())[-1]
        closing = parse_yes_no(last_clause.strip("*.!"))
        return [*opening, closing] if opening and closing else opening

    def prose(self, text: str) -> Candidates[YesNo]:
        text = fold(text[-4 * LONGEST_PHRASE :])
        meanings = (_meaning(m) for m in _WORD.finditer(text) if not is_aside(text, m.start()))
        return [meaning for meaning in meanings if meaning]


def _meaning(word: re.Match[str]) -> YesNo | None:
    if word["hedge"]:
        return None
    return "yes" if word["yes"] else "no"
