"""Finding the class, or the mark, that a reply gives."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_edueval.scoring.letters import listed_letters as listed_letters
from pytest_edueval.scoring.normalising import fold
from pytest_edueval.scoring.reading import Candidates, Reader, read_answer
from pytest_edueval.scoring.statements import LONGEST_PHRASE, Statement, without_reasoning

_NUMBER = r"(?<![\d.])(-?\d{1,9}(?:\.\d{1,9})?)(?!\d)"
_LINK = r"(?:[\s*_`\"'“”「」【\[(:=#]|\\boxed\{|应该?|[是为第约]|\b(?:is|be|of)\b){0,8}"
_HEDGE = r"[分类]? ?(?:或者?|or|[-~到至、/]|out of) ?\d"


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
    if re.match(rf"\s*{_LINK}{_NUMBER} ?分?[*]{{0,2}}(?:[。,]| ?\n)", text):
        text = f"得分:{text}"
    mark = read_answer(text, _MarkReader(), cut_off=cut_off)
    return mark if mark is not None and 0 <= mark <= full else None


@dataclass(frozen=True)
class _ClassReader(Reader[int]):
    cue = re.compile(
        r"(?<!不)(?:类别|类型|分类|标签|编号|属于|归[为入]|选择?|label|category|class)"
    )

    classes: dict[str, int]
    """By each one's number as text, and by its name."""

    def stated(self, statement: Statement) -> Candidates[int]:
        named = re.match(_LINK + self._any_class, statement.line)
        if named is None:
            return []
        is_hedged = re.match(_HEDGE, statement.line[named.end() :])
        return [None if is_hedged else self.classes[named[1]]]

    def opening(self, text: str, *, cut_off: bool) -> Candidates[int]:
        first, ended, _ = text[:LONGEST_PHRASE].partition("\n")
        named = re.fullmatch(_LINK + self._any_class + r"[*\"”」】\]) ]{0,6}", first)
        return [self.classes[named[1]]] if named and (ended or not cut_off) else []

    def prose(self, text: str) -> Candidates[int]:
        found = re.findall(self._any_class, text)
        # A class's name may be an everyday word, so numbers come first.
        return [self.classes[each] for each in list(filter(str.isdecimal, found)) or found]

    @property
    def _any_class(self) -> str:
        return rf"(?<![\d.])({'|'.join(map(re.escape, self.classes))})(?!\.?\d)"


class _MarkReader(Reader[float]):
    cue = re.compile(
        r"(?P<label>(?m:^)[*# ]{0,6}[得评]分(?=[*]{0,2}:)|总分|总评|最终(?:[得评]分|分数)"
        r"|综合[得评]分|total|final score)"
        r"|[得评打]分|分数|成绩|[给打评得][出予为到]?|score|mark|grade|give it"
    )

    def stated(self, statement: Statement) -> Candidates[float]:
        number = re.match(_LINK + _NUMBER, statement.line)
        if number is None:
            return []
        return [None if re.match(_HEDGE, statement.line[number.end() :]) else float(number[1])]

    def opening(self, text: str, *, cut_off: bool) -> Candidates[float]:
        return []

    def prose(self, text: str) -> Candidates[float]:
        if re.search(rf"\d{_HEDGE}", text):
            return [None]
        numbers = re.findall(f"{_NUMBER}分", text) or re.findall(_NUMBER, text)
        return [float(number) for number in numbers]
