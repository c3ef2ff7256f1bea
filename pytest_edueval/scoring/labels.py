"""Finding the class, or the mark, that a reply gives."""

import re
from collections.abc import Sequence

from pytest_edueval.scoring.normalising import fold
from pytest_edueval.scoring.reading import Candidates, Reader, read_answer
from pytest_edueval.scoring.statements import LONGEST_PHRASE, Statement, without_reasoning

_NUMBER = r"(?<![\d.])(-?\d{1,9}(?:\.\d{1,9})?)(?!\d)"
_LINK = r"(?:[\s*_`\"'“”「」【\[(:=#]|\\boxed\{|应该?|[是为第约]|\b(?:is|be|of)\b){0,8}"
_HEDGE = re.compile(r"[分类]? ?(?:或者?|or|[-~到至、/]|out of) ?\d")
_MARK = re.compile(rf"{_LINK}{_NUMBER}(?P<points> ?分)?[*]{{0,2}}")


def extract_label(reply: str, names: Sequence[str], *, cut_off: bool = False) -> int | None:
    """The number, from 1, of the class that a reply gives by its number or its name."""
    numbers = {str(number): number for number in range(1, len(names) + 1)}
    by_name = {fold(name): number for number, name in enumerate(names, 1)}
    reader = _ClassReader(numbers | by_name)
    return read_answer(fold(without_reasoning(reply)), reader, cut_off=cut_off)


def extract_mark(reply: str, full: int = 100, *, cut_off: bool = False) -> float | None:
    """The mark out of `full` that a reply awards. An echo of the scale is not a mark."""
    scale = (
        rf"(?:满分|out of|/){_LINK}{full}(?![\d])|总分{_LINK}{full}分?(?=[,)计][^\n。]{{0,16}}\d)"
        rf"|(?<!\d)[01] ?分?(?:[-~–到至]|to) ?{full}(?!\d)|{full} ?(?:分制|分满分|-point)"
        r"|其中[^\n。]{0,200}"  # "of which": parts of the mark before
    )
    text = re.sub(scale, " ", fold(without_reasoning(reply)))
    # The prompt asks for the mark alone, so one that opens the reply is in the asked form.
    opening = _MARK.match(text)
    if opening and text.startswith(("。", ",", "\n", " \n"), opening.end()):
        text = f"得分:{text}"
    mark = read_answer(text, _MarkReader(), cut_off=cut_off)
    return mark if mark is not None and 0 <= mark <= full else None


class _ClassReader(Reader[int]):
    """Reads a class. `classes` has each one's number, by that number as text and by its name."""

    cue = re.compile(
        r"(?<!不)(?:类别|类型|分类|标签|编号|属于|归[为入]|选择?|label|category|class)"
    )

    def __init__(self, classes: dict[str, int]) -> None:
        self.classes = classes
        names = "|".join(map(re.escape, classes))
        self._class = re.compile(rf"{_LINK}(?<![\d.])({names})(?!\.?\d)")

    def stated(self, statement: Statement) -> Candidates[int]:
        named = self._class.match(statement.line)
        if named is None:
            return []
        is_hedged = _HEDGE.match(statement.line, named.end())
        return [None if is_hedged else self.classes[named[1]]]

    def opening(self, text: str, *, cut_off: bool) -> Candidates[int]:
        first, ended, _ = text[:LONGEST_PHRASE].partition("\n")
        named = self._class.fullmatch(first.rstrip('*"”」】]) '))
        return [self.classes[named[1]]] if named and (ended or not cut_off) else []

    def prose(self, text: str) -> Candidates[int]:
        found = self._class.findall(text)
        # A class's name may be an everyday word, so numbers come first.
        return [self.classes[each] for each in list(filter(str.isdecimal, found)) or found]


class _MarkReader(Reader[float]):
    cue = re.compile(
        r"(?P<label>(?m:^)[*# ]{0,6}[得评]分(?=[*]{0,2}:)|总分|总评|最终(?:[得评]分|分数)"
        r"|综合[得评]分|total|final score)"
        r"|[得评打]分|分数|成绩|[给打评得][出予为到]?|score|mark|grade|give it"
    )

    def stated(self, statement: Statement) -> Candidates[float]:
        number = _MARK.match(statement.line)
        if number is None:
            return []
        return [None if _HEDGE.match(statement.line, number.end(1)) else float(number[1])]

    def opening(self, text: str, *, cut_off: bool) -> Candidates[float]:
        return []

    def prose(self, text: str) -> Candidates[float]:
        numbers = list(_MARK.finditer(text))
        if any(_HEDGE.match(text, number.end(1)) for number in numbers):
            return [None]
        with_points = [number for number in numbers if number["points"]]
        return [float(number[1]) for number in with_points or numbers]
