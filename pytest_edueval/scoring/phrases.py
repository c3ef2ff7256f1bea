"""Finding the short text that a reply gives as its answer, and comparing it."""

import re
from dataclasses import dataclass, field

from pytest_edueval.scoring import vocabulary as words
from pytest_edueval.scoring.normalising import UNSPACED, fold, normalise
from pytest_edueval.scoring.reading import Candidates, Reader, read_answer
from pytest_edueval.scoring.statements import LONGEST_PHRASE, Statement, boxed, without_reasoning

_MATHS = re.compile(
    r"\$([^$]+)\$\$?\.?|\\\((.+)\\\)\.?|(.+)\\\]\.?|\*\*(.+)\*\*\.?"
    r"|\\(?:text|textbf|mathrm)\{([^{}]+)\}"
)
_LABEL = re.compile(r"[*#\s]{0,8}(?:(?i:(?:final )?answer)|答案?)[*]{0,2}[:：][*]{0,2}")
# A full stop after a short word may end an abbreviation: St. Louis.
_REMARK = re.compile(
    rf"(?<=\w{{3}})[*\"]{{0,2}}[.!] (?=[A-Z])|。|です|입니다|[,，]? ?(?:{words.BECAUSE})"
    rf"|(?: \((?=[^()]*[^\W\d]{{3}})| — )(?!{words.OR}|not?\b|{words.WRONG})|\n\s{{0,8}}\n"
)
_WORD = rf"[^\W_{UNSPACED}]"
_WORD_CHARACTER = re.compile(_WORD)
_MOST_OPENING_WORDS = 4


@dataclass(frozen=True)
class Phrase:
    """A text as a reply gave it. Two are equal if a marker would see no difference."""

    text: str = field(compare=False)
    normalised: str


def extract_text(reply: str, *, cut_off: bool = False, question: str = "") -> str | None:
    """The rest of the line that states the answer, or failing one the whole reply."""
    phrase = read_answer(reply, _TextReader(), cut_off=cut_off, question=question)
    return phrase.text if phrase else None


class _TextReader(Reader[Phrase]):
    def stated(self, statement: Statement) -> Candidates[Phrase]:
        line = statement.line
        if line.count("\\boxed") == 1:
            line = boxed(line) or line
        introduces = (
            line.rstrip("*").endswith((":", "：", " is")) and line != statement.text.strip()
        )
        return [] if introduces else _phrases(line)

    def opening(self, text: str, *, cut_off: bool) -> Candidates[Phrase]:
        first = _REMARK.split(text[:LONGEST_PHRASE], maxsplit=1)[0]
        is_short = len(first.split()) <= _MOST_OPENING_WORDS
        return _phrases(text) if is_short and not cut_off else []

    def prose(self, text: str) -> Candidates[Phrase]:
        return _phrases(text)


def _phrases(text: str) -> list[Phrase]:
    text = without_maths(text.strip())
    claim = _REMARK.split(text[:LONGEST_PHRASE], maxsplit=1)[0]
    return [Phrase(text, normalise(without_maths(claim)))] if text else []


def without_maths(text: str) -> str:
    """A text without the dollar signs, emphasis or LaTeX that enclose all of it."""
    while len(text) <= LONGEST_PHRASE and (dressed := _MATHS.fullmatch(text)):
        text = dressed[dressed.lastindex or 0].strip()
    return text


def without_label(reply: str) -> str | None:
    """A whole reply as an answer: without its reasoning, or an `Answer:` before it."""
    text = without_reasoning(reply).strip()
    label = _LABEL.match(text)
    return text[label.end() if label else 0 :].strip() or None


def without_remark(answer: str) -> str:
    """An answer without the reason or the remark that follows it."""
    return without_maths(_REMARK.split(answer[:LONGEST_PHRASE], maxsplit=1)[0])


def same_text(answer: str, reference: str) -> bool:
    """Whether they agree once normalised. A reason or a remark may follow the answer."""
    answer = answer[: LONGEST_PHRASE + 2 * len(reference)]
    reference = without_maths(reference)
    readings = (without_maths(answer), without_remark(answer))
    if is_formula(reference):
        # Here primes, factorials and commas have a meaning, which `normalise` overlooks.
        return _squeezed(reference) in map(_squeezed, readings)
    return normalise(reference) in map(normalise, readings)


def is_formula(text: str) -> bool:
    """Whether a key is mathematics. A date, a range, a ratio or a chemical formula is not."""
    bare = re.sub(r"\\text\{[^{}]*\}|sqrt|log|sin|cos|tan|exp|abs", "", text[:LONGEST_PHRASE])
    if re.search(rf"(?<![\\\w])[^\W\d]{{3}}|(?<!\\)[A-Z]\w|[{UNSPACED}]", bare):
        return False
    has_letter = any(map(str.isalpha, bare))
    signs = r"[\\^√π²³=<>≤≥]|[(\[].*\w.*[)\]]|\d!" + (r"|\w ?[-+*/] ?\w|\d[a-z]\b" * has_letter)
    return bool(re.search(signs, bare))


def _squeezed(formula: str) -> str:
    plain = fold(formula.replace("²", "^2").replace("³", "^3")).replace("−", "-")
    return "".join(plain.split()).strip("*`").removesuffix(".")


def contains(reply: str, reference: str) -> bool:
    """Whether the reference stands in the reply as whole words: `12` is not in `3.12` or `120`."""
    wanted = " ".join(_plain(reference).rstrip(".。").split()) or reference
    before = rf"(?<!{_WORD})(?<!\d[.,])" if _WORD_CHARACTER.match(wanted[0]) else ""
    if wanted[0].isdecimal():
        before += r"(?<!\s-)(?<!^-)"
    after = rf"(?!{_WORD}|[+#]|(?<=\d)[.,]\d)" if _WORD_CHARACTER.match(wanted[-1]) else ""
    return bool(re.search(before + re.escape(wanted) + after, " ".join(_plain(reply).split())))


def _plain(text: str) -> str:
    return fold(text).translate(str.maketrans("‘’“”–—−", "''\"\"---", "*`"))
