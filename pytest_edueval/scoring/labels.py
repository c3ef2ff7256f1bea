"""Finding the class, or the mark, that a reply gives; and the letters that a question offers."""

import re
from collections.abc import Sequence

from pytest_edueval.scoring.normalising import fold
from pytest_edueval.scoring.statements import without_reasoning

# Every repeat below is bounded, so the time taken is linear in the reply.
_NUMBER = r"(?<![\d.])(-?\d{1,9}(?:\.\d{1,9})?)(?!\d)"
_LINK = r"(?:[\s*_`\"'“”「」【\[(:=#]|应该?|[是为第约]|\b(?:is|be|of)\b){0,8}"
_CLASS_CUE = (
    r"(?:答案|类别|类型|分类|标签|编号|属于|归[为入]|选择?|answer|label|category|class|boxed\{)"
)
_FIRM_CLASS_CUE = r"(?:答案|answer|boxed\{)"
_DENIED = re.compile(r"(?:不|而非|not |n't )[^,.;。\n]{0,4}$")
_HEDGE = re.compile(r"[分类]? ?(?:或者?|or|[-~到至、/]) ?\d")
_RANGE_SO_FAR = re.compile(r"\d分? ?(?:或者?|or|[-~到至、/]) ?$")

_FIRM_MARK = re.compile(
    r"(?:总分|总评|最终(?:[得评]分|分数)|综合[得评]分|答案|total|final score|answer)"
    rf"{_LINK}{_NUMBER}"
)
_MARK = re.compile(
    rf"(?:[得评打]分|分数|成绩|[给打评得](?:出|予|为|到)?|score|mark|grade|give it){_LINK}{_NUMBER}"
)
_BARE = re.compile(_NUMBER)

_OPTION_LABEL = re.compile(r"(?<![A-Za-z])([A-Z])(?![A-Za-z])|([A-Z])[.．、)）]")
_LISTED = re.compile(r"(?:(?<![A-Za-z0-9])|(?<=[a-z0-9]))([A-Z])[.．、)）:：]")


def extract_label(reply: str, names: Sequence[str], *, cut_off: bool = False) -> int | None:
    """The number, from 1, of the class that a reply gives by its number or its name.

    The last stated class wins. Failing one, the reply may start with a class or mention just one.
    """
    text = fold(without_reasoning(reply)).strip()
    numbers = {str(n): n for n in range(1, len(names) + 1)}
    known = numbers | {fold(name): n for n, name in enumerate(names, 1)}
    label = rf"(?<![\d.])({'|'.join(map(re.escape, known))})(?!\.?\d)"
    for cue in (_FIRM_CLASS_CUE, _CLASS_CUE):
        stated = [
            match
            for match in re.finditer(cue + _LINK + label, text)
            if not _DENIED.search(text[max(0, match.start() - 8) : match.start()])
        ]
        if stated:
            return None if _HEDGE.match(text, stated[-1].end()) else known[stated[-1][1]]
    leading = re.match(_LINK + label + r"[*\"”」】\])]{0,2}[ \t]{0,4}(?:\n|$)", text)
    if leading and not (cut_off and leading.end() == len(text)):
        return known[leading[1]]
    if cut_off:
        return None
    mentions = set(re.findall(label, text))
    # A class's name may be an everyday word, so numbers come first.
    found = {known[each] for each in mentions & numbers.keys() or mentions}
    return found.pop() if len(found) == 1 else None


def extract_mark(reply: str, full: int = 100, *, cut_off: bool = False) -> float | None:
    """The mark out of `full` that a reply awards. An echo of the scale is not a mark."""
    scale = (
        rf"(?:满分|out of|/){_LINK}{full}(?![\d])|总分{_LINK}{full}分?(?=[,)计][^\n。]{{0,16}}\d)"
        rf"|(?<!\d)[01] ?分?(?:[-~–到至]|to) ?{full}(?!\d)|{full} ?(?:分制|分满分|-point)"
    )
    text = fold(without_reasoning(reply)).strip()
    if re.fullmatch(rf"满分{_LINK}(?:{full})?分?[。!]?", text):
        return None
    text = re.sub(scale, " ", text)
    leading = re.match(_LINK + _NUMBER + r" {0,4}分?[*]{0,2}(?:[。,]|[ \t]{0,4}\n)", text)
    # The marks after 其中 ("of which") are parts of the one before.
    marks = [*_MARK.finditer(text.partition("其中")[0])] or [*_MARK.finditer(text)]
    found = list(_FIRM_MARK.finditer(text)) or ([leading] if leading else marks)
    if not found and not cut_off:
        bare = list(_BARE.finditer(text))
        found = [match for match in bare if text.startswith("分", match.end())] or bare
        if len({match[1] for match in found}) > 1:
            return None
    if not found:
        return None
    (start, end), mark = found[-1].span(1), float(found[-1][1])
    # A mark on another scale, a range, or digits that may have been going to continue.
    hedged = _HEDGE.match(text, end) or _RANGE_SO_FAR.search(text[max(0, start - 8) : start])
    if hedged or re.match(r"分? ?(?:/|out of)", text[end : end + 8]):
        return None
    return mark if 0 <= mark <= full and not (cut_off and end == len(text)) else None


def mentions_letter(question: str, letter: str) -> bool:
    """Whether a question has this letter as a label, in however irregular a form."""
    return any(letter in match.groups() for match in _OPTION_LABEL.finditer(question))


def listed_letters(question: str) -> str:
    """The labels, from A, of the options that a question lists in its own text."""
    found = set(_LISTED.findall(question))
    letters = ""
    while (letter := chr(ord("A") + len(letters))) in found:
        letters += letter
    return letters if len(letters) > 1 else ""
