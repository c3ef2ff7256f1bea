"""MathFish's prompted task files: one question a line, with its template and its gold."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from pytest_edueval.benchmarks._mathfish.questions import Ask, Question, fields_of, fill, letters
from pytest_edueval.benchmarks._mathfish.records import NUMBERS_AS_TEXT, checked
from pytest_edueval.core.errors import DataError
from pytest_edueval.data.tables import read_records

YesNo = Annotated[Literal["yes", "no"], BeforeValidator(lambda said: str(said).strip().lower())]


@dataclass(frozen=True, slots=True)
class _Message:
    __pydantic_config__ = NUMBERS_AS_TEXT

    role: Literal["user", "assistant"]
    prompt_template: str | None = None
    problem_activity: str | None = None
    standard_description: str | None = None
    options: tuple[str, ...] | None = None
    few_shots: str | None = None
    shot_info: tuple[tuple[str, str], ...] | None = None
    content: str | None = None
    response_template: str | None = None
    response_format: str | None = None
    aligns: YesNo | None = None
    correct_option_index: tuple[Annotated[int, Field(ge=0)], ...] | None = None


@dataclass(frozen=True, slots=True)
class _Task:
    __pydantic_config__ = NUMBERS_AS_TEXT

    id: Annotated[str, Field(min_length=1)]
    dataset: str
    messages: tuple[_Message, ...]


def split_id(id_: str) -> tuple[str, str]:
    """The problem and the kind in `PROBLEM_KIND_N`. A problem's id may have underscores."""
    parts = id_.rsplit("_", 2)
    return (parts[0], parts[1]) if len(parts) == 3 else (id_, "")


def file_stem(benchmark: str, task: str) -> str:
    """MathFish's scripts take one wording to a file."""
    _, compared, number = task.rpartition("-prompt-")
    return f"{benchmark}{compared}{number}" if compared else benchmark


def read_tasks(paths: Sequence[Path]) -> list[tuple[Question, str]]:
    """Each question, with the text of its problem."""
    [path] = paths
    found: dict[str, tuple[Question, str]] = {}
    for place, record in read_records(path):
        task = checked(_Task, record, where := f"{path}, {place}")
        if task.id in found:
            raise DataError(f"{where}: the id {task.id!r} appears twice.")
        found[task.id] = _question(task, where), task.messages[0].problem_activity or ""
    if not found:
        raise DataError(f"{path} has no tasks.")
    return list(found.values())


def task_record(question: Question, problem: str | None = None) -> dict[str, Any]:
    """A line of a task file. Without `problem`, `with_problem` must complete it."""
    messages = []
    for ask, said in question.earlier:
        messages += [_user(ask), {"role": "assistant", "content": said}]
    gold: dict[str, Any] = {"response_template": "{aligns}", "aligns": question.gold}
    if not isinstance(question.gold, str):
        gold = {
            "response_template": "{option}",
            "response_format": question.response_format,
            "correct_option_index": list(question.gold),
        }
    messages += [_user(question.ask), {"role": "assistant", **gold}]
    record = {"id": question.id, "dataset": question.dataset, "messages": messages}
    return record if problem is None else with_problem(record, problem)


def with_problem(record: dict[str, Any], problem: str) -> dict[str, Any]:
    first, *rest = record["messages"]
    return {**record, "messages": [{**first, "problem_activity": problem}, *rest]}


def _user(ask: Ask) -> dict[str, Any]:
    optional = {
        "standard_description": ask.standard,
        "options": list(ask.options),
        "few_shots": ask.few_shots,
        "shot_info": list(map(list, ask.shot_info)),
    }
    given = {key: value for key, value in optional.items() if value}
    return {"role": "user", "prompt_template": ask.template, **given}


def _question(task: _Task, where: str) -> Question:
    roles = [message.role for message in task.messages]
    if not roles or roles != ["user", "assistant"] * (len(roles) // 2):
        raise DataError(f"{where}: messages must alternate, from the user's to the assistant's.")
    problem = task.messages[0].problem_activity
    if not problem or any(m.problem_activity not in (None, problem) for m in task.messages):
        raise DataError(f'{where}: a task has one "problem_activity", in its first message.')
    *asks, ask = (_ask(message, where) for message in task.messages[::2])
    *replies, last = task.messages[1::2]
    gold = last.aligns or last.correct_option_index
    if gold is None:
        raise DataError(f'{where}: the last message needs "aligns" or "correct_option_index".')
    if not isinstance(gold, str) and max(gold, default=0) >= len(ask.options):
        raise DataError(f'{where}: "correct_option_index" is beyond the message\'s "options".')
    earlier = tuple(zip(asks, map(_said, replies), strict=True))
    return Question(task.id, task.dataset, ask, gold, last.response_format, earlier)


def _ask(message: _Message, where: str) -> Ask:
    if not (template := message.prompt_template):
        raise DataError(f'{where}: a user\'s message needs a "prompt_template".')
    given = {"problem_activity", "few_shots"}
    given |= {name for name in ("options", "standard_description") if getattr(message, name)}
    if unfilled := sorted(fields_of(template) - given):
        raise DataError(f"{where}: the message has nothing to put in {{{unfilled[0]}}}.")
    return Ask(
        template,
        message.options or (),
        message.standard_description or "",
        message.few_shots or "",
        message.shot_info or (),
    )


def _said(message: _Message) -> str:
    picked = {"option": ",".join(letters(message.correct_option_index or ()))}
    return message.content or fill(message.response_template or "", picked)
