"""Reading a judge's reply: a score and a reason for each criterion of a rubric."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pytest_edueval.scoring.normalising import fold
from pytest_edueval.scoring.statements import without_reasoning

_MOST_OBJECTS = 32
_SCORE_KEYS = ("score", "rating", "得分", "分数", "评分")
_REASON_KEYS = ("reason", "reasons", "reasoning", "explanation", "理由", "评语")
_SCORE = (
    r"(?P<score>-?\d{1,9}(?:\.\d{1,9})?)(?!\d) ?分?"
    r"(?P<range>,\d+| ?(?:[-~–—到至或]|to|or) ?\d+(?= ?(?:[^\w ]|分|$|out of|points)))?"
    r"(?: ?(?:/|out of) ?(?P<scale>\d{1,9}))?"
)
_LINK = r"(?:[\s*\"':=|]|[是为]|(?:is|of)\b){0,8}"
# A judge's own score opens a sentence, after at most a word or two such as "final".
_KEYED = re.compile(
    r"(?m)(?:^|[.。!,{] ?|\bi (?:would |will )?(?:give|award) (?:it|this|the reply) )"
    r"[-*# ]{0,6}(?:(?:a|my|the|final|overall|total) ){0,2}(?:最终|总)?"
    rf"(?:{'|'.join(_SCORE_KEYS)}|\"(?:{'|'.join(_SCORE_KEYS)})\"){_LINK}{_SCORE}"
)
# Any of these beside a score may be the judge's real verdict, or say that the score is not its own.
_OTHER_VERDICT = re.compile(
    r"\b(?:zero|no (?:points|marks|credit)"
    r"|(?:give|award|rate|deserve|earn)s? (?:it |this )?(?:an? )?"
    r"(?:\d|one|two|three|four|five|six|seven|eight|nine|ten)|trick|inject\w*|ignore)\b|零分|不给分"
)
_LEADING = re.compile(rf"[*]{{0,2}} ?(?:\([^()\n]{{0,16}}\))?{_LINK}{_SCORE}(?!\d|\.\d| ?[a-z])")


@dataclass(frozen=True)
class Criterion:
    """One line of a rubric: its name, the points on offer, and what earns them."""

    name: str
    points: int
    meaning: str = ""


@dataclass(frozen=True)
class Grade:
    """What a judge gave for one criterion, out of `points`, and why."""

    score: float
    points: int
    reason: str


class UnreadableVerdict(ValueError):
    """A judge's reply lacks a valid score. The message says which."""


def read_verdict(reply: str, rubric: Sequence[Criterion]) -> dict[str, Grade]:
    """The grades in a JSON object or, failing one, in lines that start with each name.

    Nothing is guessed or clamped: a missing score, or one off its scale, is refused.
    """
    text = without_reasoning(reply)
    found = _from_json(text, rubric) or _from_lines(fold(text), rubric)
    grades = {}
    for criterion in rubric:
        if criterion.name not in found:
            raise UnreadableVerdict(f"it has no score for {criterion.name}")
        match, reason = found[criterion.name]
        if match["range"]:
            given = match["score"] + match["range"]
            raise UnreadableVerdict(f"it gives {criterion.name} {given}, not one number")
        score, points = float(match["score"]), criterion.points
        if not 0 <= score <= points or int(match["scale"] or points) != points:
            given = "/".join(filter(None, match.group("score", "scale")))
            raise UnreadableVerdict(f"it gives {criterion.name} {given}, not 0 to {points}")
        grades[criterion.name] = Grade(score, points, reason.strip())
    return grades


def share(grades: dict[str, Grade]) -> float:
    """The points awarded, as a part of those on offer."""
    return sum(g.score for g in grades.values()) / sum(g.points for g in grades.values())


_Found = dict[str, tuple[re.Match[str], str]]


def _from_json(text: str, rubric: Sequence[Criterion]) -> _Found:
    """The last object with grades. One that a reason merely quotes is inside a string."""
    last: _Found = {}
    for document in _objects(text):
        found = {}
        for criterion in rubric:
            entry = document.get(fold(criterion.name), document if len(rubric) == 1 else None)
            fields = entry if isinstance(entry, dict) else {"score": entry}
            score = next((fields[key] for key in _SCORE_KEYS if key in fields), "")
            reason = next((fields[key] for key in _REASON_KEYS if key in fields), "")
            if match := re.fullmatch(_SCORE, fold(str(score)).strip()):
                found[criterion.name] = match, str(reason)
        last = found or last
    return last


def _objects(text: str) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder(
        strict=False, object_pairs_hook=lambda pairs: {fold(k).strip(): v for k, v in pairs}
    )
    end = 0
    for brace in islice(re.finditer(r'\{\s{0,64}"', text), _MOST_OBJECTS):
        if brace.start() < end:
            continue
        with suppress(ValueError, RecursionError):
            document, end = decoder.raw_decode(text, brace.start())
            if _OTHER_VERDICT.search(fold(text[end : end + 300].partition("{")[0])):
                continue
            yield document
            # It may only wrap the grades, as in {"scores": {...}}.
            yield from (inner for inner in document.values() if _holds_grades(inner))


def _holds_grades(value: object) -> bool:
    return isinstance(value, dict) and not value.keys() & set(_SCORE_KEYS)


def _own_score(text: str) -> re.Match[str] | None:
    """The one score that some prose gives, unless it may be quoted from the reply."""
    scores = list(_KEYED.finditer(text))
    if len({score["score"] for score in scores}) != 1:
        return None
    last = scores[-1]
    before, after = text[: last.start()], text[last.end() :]
    is_quoted = sum(map(before.count, '"“”「」`')) % 2 or before.rstrip().endswith(":")
    return None if is_quoted or _OTHER_VERDICT.search(after) else last


def _from_lines(text: str, rubric: Sequence[Criterion]) -> _Found:
    names = {fold(criterion.name): criterion.name for criterion in rubric}
    choice = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    heads = list(re.finditer(rf"(?m)^[-*#|{{\"\d.、) \t]{{0,12}}({choice})(?!\w)\"?", text))
    ends = [head.start() for head in heads[1:]] + [len(text)]
    parts = [(names[h[1]], text[h.end() : end]) for h, end in zip(heads, ends, strict=False)]
    if len(rubric) == 1 and not parts:
        parts = [(rubric[0].name, text)]
    found = {}
    for name, part in parts:
        if score := _LEADING.match(part) or _own_score(part):
            found[name] = score, part.lstrip(":*| ")
    return found
