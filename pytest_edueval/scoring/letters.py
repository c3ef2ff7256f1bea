"""Finding the option letter that a reply gives as its answer."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from pytest_edueval.scoring.statements import NOT_MEANT, without_reasoning

# Every repeat below is bounded, so the time taken is linear in the reply.
_DRESS = r"(?:[\s*_`$\"'“”‘’「」(\[{【<]|\\(?:boxed|textbf|text|mathbf|mathrm|[(\[])){0,16}"
_LETTER = r"(?P<letter>[A-Za-z])(?![A-Za-z0-9]|['’][a-z])"
_NOUN = r"(?:(?i:option|choice|letter)\b|选项)"
_OPTION = rf"{_DRESS}(?:{_NOUN}{_DRESS})?{_LETTER}"
_LINK = (
    r"(?i:[\s*_`\"',]{0,8}(?:(?:to (?:this|the) question|here|is|would be|will be|must be|should be"
    r"|therefore|clearly|probably|most likely|likely|definitely|actually|then)\b"
    r"|应该|应当|[:=\-–—是为应选就])){0,5}"
)
# The reply says that this is its answer.
_STATED = re.compile(
    rf"(?:\b(?<!</){NOT_MEANT}(?i:answer|(?:correct|right|best|final|my) (?:option|choice|one))"
    r"(?![A-Za-z])>?"
    r"(?! \(?[A-Z]\)? [a-z])"  # "answer A ignores drag" only discusses it
    r"|\b(?i:actually,? it(?: is|'s))"
    r"|答案】?|正确选项|正确的选项|故选|应选|本题选|所以选|因此选)"
    rf"{_LINK}{_OPTION}"
    rf"|\\boxed{_DRESS}(?P<boxed>[A-Za-z])(?![A-Za-z0-9])"
)
# It picks a letter in so many words.
_PICKED = re.compile(
    r"(?:(?i:\b(?:choose|pick|select|go with|it is|it's|it must be))\b|\"choice\":|选择?"
    r"|(?:正确|符合题意|最合适|最恰当)的(?:一项)?是)"
    rf"{_OPTION}"
    r"|(?<![A-Za-z0-9])(?P<boxed>[A-Z])[)*\]]{0,3} ?"
    r"(?:is (?:the )?(?:correct|right|best|answer)\b|(?:选?项)?(?:是?正确|符合题意))"
)
_NO_OPTION = re.compile(
    r"(?i:\banswer)[*]{0,2}:[* ]{0,4}(?:(?P<letter>[A-J])|None)"
    r"[*.]{0,3}(?m:$|(?<=\.) )"
)
_CLOSING = re.compile(rf"(?:(?:So|Thus|Hence|Therefore),?)?{_OPTION}")
_LEADING = re.compile(_OPTION)
_LABEL_END = re.compile(
    r"[*_`$\"'}]{0,4}(?:[ \t]{0,4}(?:\n|$)|[)\]】:、。,]|\.(?![a-z]\.)| [-–—(])"
)
_LONE = re.compile(r"(?<![A-Za-z0-9'’.\\-])(?P<letter>[A-Z])(?![A-Za-z0-9]|['’-][a-z])")
_RIVAL = re.compile(
    rf"[)*\]]{{0,3}} ?(?:\(?or\b|and\b|[/、或和&]|,(?= ?[A-Z]\b(?! [a-z]))){_DRESS}"
    r"(?P<letter>[A-Z])(?![A-Za-z0-9'’])(?! (?!or\b|and\b|are\b)[a-z])"
)
_WORD_FOLLOWS = re.compile(r" (?!(?:is|was|because|since|as|and|or|which|seems|would)\b)[a-z]")
_MID_SENTENCE = re.compile(r"(?i)\b(?:is|be|option|choice|choose|pick|select|with) $")
_LINE_LABEL = re.compile(r"(?m)^[ *(]{0,4}([A-Z])[.):]")
# The rest of a label's line rules it out, as in "A. Oxygen is wrong, since".
_REJECTED = re.compile(
    r"[.)](?:[^.,;\n(A-Z]|(?<=[.)] )[A-Z]){0,100}"
    r" is (?:wrong|incorrect)(?: because| since| as|[.,])"
)
_DENIED = re.compile(
    r"(?i)[)*\]]{0,3} ?(?:is (?:not|wrong|incorrect|false)\b|isn't|错误|不正确|不对)"
)
_NEGATION = re.compile(r"(?i)(?:\bnot|n't|\bnever|不)(?: be)?[ (*]{0,3}$")


def extract_letter(
    reply: str, letters: Sequence[str] = "ABCD", *, cut_off: bool = False
) -> str | None:
    """The letter that a reader would take as the reply's answer, or None.

    Reasoning is ignored, and the last stated answer wins. Failing one, the reply may pick a
    letter, start or end with one, or mention just one; but not if it was cut off in mid-thought.
    A hedge such as "A or B" is no answer.
    """
    text = unicodedata.normalize("NFKC", without_reasoning(reply)).strip()
    valid = frozenset(letters)
    if _withdrawn(text, valid):
        return None
    for pattern in (_STATED,) if cut_off else (_STATED, _PICKED):
        if found := _choices(text, pattern.finditer(text), valid):
            return _unless_hedged(text, *found[-1], valid)
    if (leading := _LEADING.match(text)) and (found := _choices(text, [leading], valid)):
        letter, end = found[0]
        rejected = _REJECTED.match(text, end)
        if _LABEL_END.match(text, end) and not rejected and not _lists_options(text, letter, valid):
            return _unless_hedged(text, letter, end, valid)
    if cut_off:
        return None
    if closing := _closing(text, valid):
        return _unless_hedged(text, *closing, valid)
    mentioned = {letter for letter, _ in _choices(text, _LONE.finditer(text), valid)}
    return mentioned.pop() if len(mentioned) == 1 else None


def _choices(
    text: str, matches: Iterable[re.Match[str]], valid: frozenset[str]
) -> list[tuple[str, int]]:
    """The matches that name an option, each with the position after its letter."""
    found = []
    for match in matches:
        group = "letter" if match["letter"] else "boxed"
        letter, end = match[group], match.end(group)
        if letter.upper() not in valid or _DENIED.match(text, end):
            continue
        if _NEGATION.search(text[max(0, match.start() - 12) : match.start()]):
            continue
        # "A" and "I" are also words, and a small letter is a label only when it is set apart.
        article = not _MID_SENTENCE.search(text[max(0, end - 8) : end - 1])
        if (letter == "I" or (letter == "A" and article)) and _WORD_FOLLOWS.match(text, end):
            continue
        if letter.islower() and not _LABEL_END.match(text, end):
            continue
        found.append((letter.upper(), end))
    return found


def _closing(text: str, valid: frozenset[str]) -> tuple[str, int] | None:
    """A last line that stands apart and starts with a label, unless it only ends a list."""
    before, gap, last = text.rpartition("\n\n")
    match = _CLOSING.match(text, len(before + gap)) if gap and "\n" not in last else None
    if not (match and (found := _choices(text, [match], valid))):
        return None
    letter, end = found[0]
    labels = _LINE_LABEL.findall(before)
    is_verdict = _LABEL_END.match(text, end) and not _REJECTED.match(text, end)
    return found[0] if is_verdict and (not labels or letter in labels) else None


def _withdrawn(text: str, valid: frozenset[str]) -> bool:
    """Whether the last thing stated is `Answer: None`, or a letter that labels no option."""
    ends = [match.end() for match in _NO_OPTION.finditer(text) if match["letter"] not in valid]
    return bool(ends) and not _choices(text, _STATED.finditer(text, ends[-1]), valid)


def _unless_hedged(text: str, letter: str, end: int, valid: frozenset[str]) -> str | None:
    rival = _RIVAL.match(text, end)
    return None if rival and rival["letter"] in valid - {letter} else letter


def _lists_options(text: str, first: str, valid: frozenset[str]) -> bool:
    """Whether the reply just recites the options, so that its first letter chooses nothing."""
    labels = set(_LINE_LABEL.findall(text))
    return first == min(valid) and len(valid) > 1 and valid <= labels
