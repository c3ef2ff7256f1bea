"""Which column holds what, and where in a grid the table starts."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_lowercase, ascii_uppercase
from unicodedata import normalize

from pytest_edueval.data.questions.rows import Cell, Grid, Row, shown
from pytest_edueval.data.questions.source import Source

HEADER_WITHIN = 50  # rows

# For each role, tiers of names. A later tier counts only if no column has a name of an earlier one.
_NAMES = {
    "question": (
        "question questions questiontext quescontent 题目 问题 题干 试题 题目内容",
        "problem prompt query stem q",
        "instruction",
        "input userinput",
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
    ),
    "options": (
        "options choices answeroptions answerchoices alternatives 选项",
        "possibleanswers candidates endings",
    ),
    "id": ("id", "questionid qid itemid uid 编号 题号"),
    "subject": ("subject 学科 科目", "category 类别 分类", "topic", "task"),
    "context": ("context passage 材料",),
    "rubric": ("rubric 评分标准",),
}
_OPTION = re.compile(
    r"(?:options?|opt?|choices?|answer|alt|alternative|选项)?(?P<letter>[a-z])(?:选项)?"
    r"|(?:options?|opt|choices?|选项)(?P<number>\d{1,2})"
)
_NUMBERED = re.compile(r"(?:answer)?(\d{1,2})")
_DISTRACTOR = re.compile(r"(?:distractor|(?:incorrect|wrong)answer)s?\d?")
_REMARK = re.compile(r"(?<=\w) ?\([^()]{2,}\)\W*$")
_EXAMPLE = 'columns={"question": "NAME", "answer": "NAME"}'


@dataclass(frozen=True)
class Header:
    places: Mapping[str, int | tuple[int, ...]]
    """Each role's position, or positions."""
    edueval: bool = False
    names: Sequence[str] = ()

    def row(self, place: str, cells: Sequence[Cell]) -> Row:
        def at(position: int) -> Cell:
            return cells[position] if position < len(cells) else ""

        fields = {
            role: at(where) if isinstance(where, int) else [at(each) for each in where]
            for role, where in self.places.items()
        }
        answer, options = fields.get("answer"), self.places.get("options")
        if isinstance(answer, str) and isinstance(options, tuple) and self.names:
            # The answer `Option 2` names a column. A bare number may not.
            named = [n for n, each in enumerate(options) if self.names[each] == _key(answer)]
            if named and re.fullmatch(r"\D+\d+", _key(answer)) and answer not in map(at, options):
                fields["answer"] = ascii_uppercase[named[0] : named[0] + 1]
        return Row(place, fields, self.edueval)


@dataclass(frozen=True)
class Table:
    header: Header
    names: Sequence[Cell]
    """The header row, or for a table without one an empty name for each column."""
    body: Grid

    def rows(self) -> Iterator[Row]:
        # Files that were joined end to end repeat their header.
        return (self.header.row(*row) for row in self.body if row[1] != self.names)


def find_table(source: Source, grid: Grid) -> Table | None:
    """The table under the first row that names its columns. Titles may stand above it."""
    titles = next((n for n, (_, cells) in enumerate(grid) if len(_filled(cells)) > 1), len(grid))
    body = grid[titles:]
    # Among MMLU's rows, one with the option "stem" and the answer A would pass for a header.
    headerless = len(body) > 1 and all(_mmlu_table([row]) for row in body[:HEADER_WITHIN])
    if headerless and not source.layout.columns:
        return _mmlu_table(body)
    for number, (place, cells) in enumerate(grid[:HEADER_WITHIN]):
        if not _by_number(source) and (header := read_header(source, place, cells)):
            return Table(header, cells, grid[number + 1 :])
    if not body:
        return None
    if _by_number(source) and (header := read_header(source, "", [""] * len(body[0][1]))):
        return Table(header, [""] * len(body[0][1]), body)
    return None if source.layout.columns else _mmlu_table(body)


def _mmlu_table(body: Grid) -> Table | None:
    """A question, four options and a letter. A second letter would mean more options than four."""
    cells = body[0][1]
    start = min(_filled(cells), default=0)
    rest = [str(cell).strip().upper() for cell in cells[start + 5 :]]
    if not rest or rest[0] not in ("A", "B", "C", "D") or any(len(each) == 1 for each in rest[1:]):
        return None
    options = tuple(range(start + 1, start + 5))
    header = Header({"question": start, "options": options, "answer": start + 5})
    return Table(header, [""] * len(cells), body)


def read_header(source: Source, place: str, names: Sequence[Cell]) -> Header | None:
    """None unless the names include a question's and an answer's."""
    keys = [_key(name) if isinstance(name, str) else "" for name in names]
    places: dict[str, int | tuple[int, ...]] = {}
    role: str
    for role, wanted in source.layout.columns.items():
        if wanted not in (None, ""):
            several = wanted if isinstance(wanted, list) else [wanted]
            found = [_position(keys, each) for each in several]
            if -1 in found:
                return None
            places[role] = tuple(found) if isinstance(wanted, list) else found[0]
    for where in places.values():
        for position in [where] if isinstance(where, int) else where:
            keys[position] = ""
    if any(key.startswith("correct") for key in keys) and not _named(keys, "options"):
        keys = ["options" if key == "answers" else key for key in keys]  # all that are offered
    rivals = {role: _named(keys, role) for role in _NAMES if role not in source.layout.columns}
    if rivals.get("answer") == [] and "b" not in keys:  # Q and A
        rivals["answer"] = [n for n, key in enumerate(keys) if key == "a"]
    places |= {role: found[0] for role, found in rivals.items() if found}
    if "question" not in places or ("answer" not in places and source.layout.needs_answers):
        return None
    for role, found in rivals.items():
        if len(found) > 1:
            first, second = (shown(str(names[n])) for n in found[:2])
            remedy = source.setting(f'columns={{"{role}": "NAME"}}')
            raise source.error(
                place, f"both {first} and {second} could be the {role}. Rename one, or use {remedy}"
            )
    free = ["" if n in places.values() else key for n, key in enumerate(keys)]
    if rivals.get("options") == []:
        if options := _option_columns(source, place, free) or _numbered_columns(free):
            places["options"] = options
        elif wrong := tuple(n for n, key in enumerate(free) if _DISTRACTOR.fullmatch(key)):
            places["distractors"] = wrong
    if "input" in free and [keys[n] for n in rivals.get("question", ())] == ["instruction"]:
        places["input"] = free.index("input")  # as in Alpaca
    return Header(places, "quesanswer" in keys, keys)


def no_header(source: Source, place: str, names: Sequence[Cell]) -> Exception:
    seen = ", ".join(shown(name.strip()) for name in names[:12] if isinstance(name, str) and name)
    keys = [_key(name) if isinstance(name, str) else "" for name in names]
    for wanted in source.layout.columns.values():
        for each in wanted if isinstance(wanted, list) else [wanted]:
            if each not in (None, "") and _position(keys, each) < 0:
                return source.error(place, f"there is no column {each!r}, only {seen}.")
    has_question = _named(keys, "question") or "question" in source.layout.columns
    return source.error(
        place,
        f"found no {'answer' if has_question else 'question'} among {seen or 'its columns'}. "
        f"Call them question and answer, or map them: {source.setting(_EXAMPLE)}",
    )


def likeliest_header(grid: Grid) -> tuple[str, Sequence[Cell]]:
    """The row to quote when none would do."""
    return max(grid[:HEADER_WITHIN], key=lambda row: min(len(_filled(row[1])), 3), default=("", []))


def _filled(cells: Sequence[Cell]) -> list[int]:
    return [n for n, cell in enumerate(cells) if not isinstance(cell, str) or cell.strip()]


def _by_number(source: Source) -> bool:
    return isinstance(source.layout.columns.get("question"), int)


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    """`Correct Answer*`, `correct_answer` and `correctAnswer (required)` are one name."""
    plain = re.sub(r"(?<=\w) ?#", "number", normalize("NFKC", name[:200]))
    return re.sub(r"[\W_]", "", _REMARK.sub("", plain).casefold())


def _named(keys: Sequence[str], role: str) -> list[int]:
    tiers = ([n for n, key in enumerate(keys) if key in tier.split()] for tier in _NAMES[role])
    return next(filter(None, tiers), [])


def _position(keys: Sequence[str], wanted: str | int | None) -> int:
    if isinstance(wanted, int):
        return wanted - 1 if 1 <= wanted <= len(keys) else -1
    key = _key(wanted or "")
    return keys.index(key) if key and key in keys else -1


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
