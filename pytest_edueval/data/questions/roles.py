"""Which column holds what, as far as the columns' names and the `columns` setting say."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from pytest_edueval.data.questions.columns import Column, name_key, position_of
from pytest_edueval.data.questions.rows import Cell, Row, as_value, shown
from pytest_edueval.data.questions.source import Source

# For each role, tiers of names. A later tier counts only if no column has a name of an earlier one.
_NAMES = {
    "question": (
        "question questions questiontext quescontent 题目 问题 题干 试题 题目内容",
        "problem prompt query stem q",
        "instruction",
        "input userinput",
        "messages",
    ),
    "answer": (
        "answer answers correct correctanswer rightanswer answerkey correctoption correctchoice "
        "quesanswer referenceanswer expectedanswer goldanswer groundtruth "
        "答案 正确答案 参考答案 标准答案 正确选项",
        "answerindex answeridx answerletter correctindex correctidx correctletter "
        "correctanswerindex correctoptionindex finalanswer goldenanswer idealanswer",
        "target gold expected expectedoutput expectedresponse ideal",
        "label reference key solution",
        "output response completion",
        "bestanswer",
    ),
    "options": (
        "options choices answeroptions answerchoices alternatives 选项",
        "possibleanswers candidates endings",
    ),
    "id": ("id", "questionid qid itemid uid 编号 题号"),
    "subject": ("subject 学科 科目", "category 类别 分类", "topic", "task"),
    "context": ("context passage 材料",),
    "rubric": ("rubric 评分标准",),
    "tools": ("tools",),
}
_OPTION = re.compile(
    r"(?:options?|opt?|choices?|answer|alt|alternative|选项)?(?P<letter>[a-z])(?:选项)?"
    r"|(?:options?|opt|choices?|选项)(?P<number>\d{1,2})"
)
_NUMBERED = re.compile(r"(?:answer)?(\d{1,2})")
_DISTRACTOR = re.compile(r"(?:distractor|(?:incorrect|wrong)answer)s?\d?")

_Places = dict[str, int | tuple[int, ...]]


@dataclass(frozen=True)
class Header:
    columns: Sequence[Column]
    places: Mapping[str, int | tuple[int, ...]]
    """Each role's position, or positions."""

    @cached_property
    def roles(self) -> dict[Column, str]:
        """The role of each column that has one."""
        roles: dict[Column, str] = {}
        for role, where in self.places.items():
            name = "option" if role == "options" and isinstance(where, tuple) else role
            roles |= {self.columns[position]: name for position in _each(where)}
        return roles

    @cached_property
    def _keys(self) -> list[str]:
        return [name_key(column) for column in self.columns]

    def row(
        self, place: str, cells: Sequence[Cell], original: Mapping[str, Any] | None = None
    ) -> Row:
        """The row that has these cells, in the order of the columns."""
        cells = [*cells, *[""] * (len(self.columns) - len(cells))]
        fields = {
            role: cells[where] if isinstance(where, int) else [cells[each] for each in where]
            for role, where in self.places.items()
        }
        if letter := self._letter_of_named_column(fields.get("answer"), cells):
            fields["answer"] = letter
        beyond_header = range(len(self.columns) + 1, len(cells) + 1)
        by_column = dict(zip([*self.columns, *beyond_header], cells, strict=True))
        if original is None:
            original = {str(column): as_value(cell) for column, cell in by_column.items()}
        return Row(place, by_column, self.roles, fields, original, "quesanswer" in self._keys)

    def _letter_of_named_column(self, answer: Cell, cells: Sequence[Cell]) -> str:
        """The answer `Option 2` names a column. A bare number may not."""
        options = self.places.get("options")
        if not isinstance(answer, str) or not isinstance(options, tuple):
            return ""
        key, texts = name_key(answer), [cells[each] for each in options]
        if answer in texts or not re.fullmatch(r"\D+\d+", key):
            return ""
        letters = zip(ascii_uppercase, options, strict=False)
        return next((letter for letter, each in letters if self._keys[each] == key), "")


def columns_of(names: Sequence[Cell]) -> list[Column]:
    """A column whose name is blank, or taken by an earlier one, goes by its number."""
    columns: dict[Column, None] = {}
    for number, name in enumerate(names, 1):
        is_own = isinstance(name, str) and name.strip() and name not in columns
        columns[str(name) if is_own else number] = None
    return list(columns)


def read_header(
    source: Source, place: str, names: Sequence[Cell], mapped_only: Sequence[str] = ()
) -> Header | None:
    """The header that these names make, or None unless they are enough for a question.

    `mapped_only` are further columns, which get a role from the `columns` setting alone.
    """
    found = _candidates(source, names, mapped_only)
    if found is None:
        return None
    keys, places, rivals = found
    places |= {role: positions[0] for role, positions in rivals.items() if positions}
    header = Header(columns_of([*names, *mapped_only]), places)
    if missing_roles(source, header):
        return None
    for role, positions in rivals.items():
        if len(positions) > 1:
            first, second = (shown(str(names[n])) for n in positions[:2])
            # A question's number would say that the file has no header.
            columns = [header.columns[n] for n in positions]
            usable = [each for each in columns if role != "question" or isinstance(each, str)]
            raise source.refusal(
                place,
                f"both {first} and {second} could be the {role}. Rename one.",
                *(source.mapping(**{role: column}) for column in usable),
            )
    free = ["" if n in places.values() else key for n, key in enumerate(keys)]
    if rivals.get("options") == []:
        if options := _option_columns(source, place, free) or _numbered_columns(free):
            places["options"] = options
        elif wrong := tuple(n for n, key in enumerate(free) if _DISTRACTOR.fullmatch(key)):
            places["distractors"] = wrong
    if "input" in free and [keys[n] for n in rivals.get("question", ())] == ["instruction"]:
        places["input"] = free.index("input")  # as in Alpaca
    return Header(header.columns, places)


def partial_header(source: Source, names: Sequence[Cell]) -> Header:
    """The roles that names which make no header do give, to guess the rest from."""
    found = _candidates(source, names, ())
    if found is None:
        return Header(columns_of(names), {})
    keys, places, rivals = found
    places |= {role: positions[0] for role, positions in rivals.items() if positions}
    options = tuple(n for n, key in enumerate(keys) if _OPTION.fullmatch(key))
    if len(options) > 1:
        places.setdefault("options", options)
    return Header(columns_of(names), places)


def missing_roles(source: Source, header: Header) -> list[str]:
    """Which of the question and the answer a header needs and lacks."""
    layout, places, missing = source.layout, header.places, []
    prompt_is_enough = not layout.prompt_has_question and layout.named_in_prompt(header.columns)
    if "question" not in places and not prompt_is_enough:
        missing.append("question")
    rubric_is_enough = layout.judged and (layout.has_rubric or "rubric" in places)
    if "answer" not in places and not rubric_is_enough:
        missing.append("answer")
    return missing


def is_name_for(role: str, column: Column) -> bool:
    """Whether a column of this name could get the role."""
    return bool(_named([name_key(column)], role))


def _candidates(
    source: Source, names: Sequence[Cell], mapped_only: Sequence[str]
) -> tuple[list[str], _Places, dict[str, list[int]]] | None:
    """The keys of the columns still free, the mapped roles, and each other role's candidates.

    None if the `columns` setting names a column that is not there.
    """
    places: _Places = {}
    role: str
    for role, wanted in source.layout.columns.items():
        if wanted is None or wanted in ("", []):
            continue
        several = wanted if isinstance(wanted, list) else [wanted]
        found = [position_of([*names, *mapped_only], each) for each in several]
        positions = tuple(position for position in found if position is not None)
        if len(positions) < len(found):
            return None
        places[role] = positions if isinstance(wanted, list) else positions[0]
    taken = {position for where in places.values() for position in _each(where)}
    taken_or_ignored = taken | {position_of(names, each) for each in source.layout.ignore}
    keys = ["" if n in taken_or_ignored else name_key(name) for n, name in enumerate(names)]
    if any(key.startswith("correct") for key in keys) and not _named(keys, "options"):
        keys = ["options" if key == "answers" else key for key in keys]  # all that are offered
    rivals = {role: _named(keys, role) for role in _NAMES if role not in source.layout.columns}
    if rivals.get("answer") == [] and "b" not in keys:  # Q and A
        rivals["answer"] = [n for n, key in enumerate(keys) if key == "a"]
    return keys, places, rivals


def _each(where: int | tuple[int, ...]) -> tuple[int, ...]:
    return (where,) if isinstance(where, int) else where


def _named(keys: Sequence[str], role: str) -> list[int]:
    tiers = ([n for n, key in enumerate(keys) if key in tier.split()] for tier in _NAMES[role])
    return next(filter(None, tiers), [])


def _option_columns(source: Source, place: str, keys: Sequence[str]) -> tuple[int, ...]:
    matches = [(n, match) for n, key in enumerate(keys) if (match := _OPTION.fullmatch(key))]
    base = 0 if any(match["number"] == "0" for _, match in matches) else 1
    found: dict[int, int] = {}
    for position, match in matches:
        letter = match["letter"]
        order = ascii_lowercase.index(letter) if letter else int(match["number"]) - base
        if order in found:
            raise source.error(place, f"two columns hold option {order + 1}. Remove one.")
        found[order] = position
    count = next(order for order in range(len(found) + 1) if order not in found)
    # A lone column called x or n is something else.
    if count + 1 in found and count < 10:
        raise source.error(
            place, f"the column for option {ascii_lowercase[count].upper()} is missing. Add it."
        )
    return tuple(found[order] for order in range(count))


def _numbered_columns(keys: Sequence[str]) -> tuple[int, ...]:
    """`Answer 1`, or just `1`, is an option only in a full series."""
    found = {int(match[1]): n for n, key in enumerate(keys) if (match := _NUMBERED.fullmatch(key))}
    series = len(found) > 1 and sorted(found) == list(range(1, len(found) + 1))
    return tuple(found[number] for number in sorted(found)) if series else ()
