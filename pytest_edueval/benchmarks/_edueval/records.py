"""From the records of EduEval's several schemas to items."""

import math
import re
from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Any

from pytest_edueval.benchmarks._edueval.prompts import DIALOGUE_CLASSES, FULL_MARK
from pytest_edueval.benchmarks._edueval.tasks import TaskFile
from pytest_edueval.core.errors import DataError
from pytest_edueval.core.items import Item
from pytest_edueval.data.tables import read_records

Record = dict[str, Any]

# Two sources named the same five levels differently.
_DIFFICULTIES = {"容易": "易", "一般": "中档", "困难": "难"}
_BRIEFS = {
    "5-1": {"knowledge_point": "知识点", "task_description": "命题要求"},
    "5-2": {"topic": "课题", "teaching_design_requirements": "设计要求"},
}


def read_items(task_file: TaskFile, path: Path) -> list[Item]:
    """Every record, in order. One that cannot be scored says why in `left_out`."""
    items = []
    for row, (place, record) in enumerate(read_records(path)):
        try:
            question, target = _question(task_file, record), _target(task_file, record)
        except KeyError as error:
            raise DataError(
                f"{path}, {place}: no {error} field, which task {task_file.number} needs."
            ) from None
        items.append(
            Item(
                id=f"{task_file.number}-{row}",
                question=question,
                target=target,
                facets=_facets(record),
                left_out=_defect(task_file, question, target),
            )
        )
    if not items:
        raise DataError(f"{path} has no records.")
    return items


def _question(task_file: TaskFile, record: Record) -> str:
    if task_file.kind == "dialogue":
        return _text(record["dialogue"])
    if task_file.kind == "essay":
        essay = _text(record["ques_answer"])
        return essay and f"题目：{_text(record['question'])}\n\n{essay}"
    if fields := _BRIEFS.get(task_file.number):
        labels = {"grade": "年级", "subject": "学科", **fields}
        return "\n".join(f"{label}：{_text(record[key])}" for key, label in labels.items())
    # The released records list their options within the text. Those of the README's format do not.
    options = record.get("options")
    lines = [
        text if re.match(rf"\(?{letter}[.．、)]", text) else f"{letter}. {text}"
        for letter, text in zip(LETTERS, map(_text, options or ()), strict=False)
    ]
    return "\n".join([_text(record["ques_content"]), *lines])


def _target(task_file: TaskFile, record: Record) -> Any:
    if task_file.kind in ("dialogue", "essay"):
        return _number(record["label" if task_file.kind == "dialogue" else "score"])
    if task_file.kind == "creative":
        return _text(record.get("ques_answer")) or None
    answer = _text(record["ques_answer"]).strip()
    return answer.upper() if task_file.kind == "choice" else answer


def _text(value: object) -> str:
    """The parts of a list are the answers to sub-questions, not alternatives."""
    if isinstance(value, list | dict):
        return "\n".join(map(_text, value.values() if isinstance(value, dict) else value))
    return "" if value is None else str(value)


def _number(value: object) -> float | None:
    try:
        number = float(str(value))
    except ValueError:
        return None
    return (int(number) if number.is_integer() else number) if math.isfinite(number) else None


def _defect(task_file: TaskFile, question: str, target: Any) -> str | None:
    if not question.strip():
        return "it has no question"
    if task_file.kind == "choice":
        if len(target) != 1 or target not in LETTERS:
            return "its key is not one letter"
        return None if _labels_an_option(question, target) else "its key labels no option"
    if task_file.kind == "dialogue" and target not in range(1, len(DIALOGUE_CLASSES) + 1):
        return "its label is none of the nine"
    if task_file.kind == "essay" and (target is None or not 0 <= target <= FULL_MARK):
        return f"its mark is not from 0 to {FULL_MARK}"
    return "it has no reference" if task_file.kind == "open" and not target else None


def _labels_an_option(question: str, letter: str) -> bool:
    """Whether a question has this letter as a label, in however irregular a form."""
    return bool(re.search(rf"(?<![A-Za-z]){letter}(?![A-Za-z])|{letter}[.．、)）]", question))


def _facets(record: Record) -> dict[str, str]:
    facets = {}
    # The dialogues' subjects are numbers, which nothing explains.
    if isinstance(subject := record.get("subject"), str) and subject.strip():
        # 高考数学选择题 is 高考数学, and each of the many 跨学科（…） has an item or two.
        facets["subject"] = re.sub(r"(?<=.)(?:选择题|（.*）)$", "", subject.strip())
    if difficulty := _text(record.get("ques_difficulty")).strip():
        facets["difficulty"] = _DIFFICULTIES.get(difficulty, difficulty)
    return facets
