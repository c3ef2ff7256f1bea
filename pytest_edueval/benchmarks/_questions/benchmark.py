"""A question file as a benchmark: its subjects are tasks, and its answers say how to score."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidationInfo

from pytest_edueval.benchmarks._judging import JUDGE_SETTINGS, Judged
from pytest_edueval.benchmarks._prompts import Template, load_template
from pytest_edueval.benchmarks._questions import answers
from pytest_edueval.benchmarks._questions.grading import GRADED
from pytest_edueval.benchmarks._questions.names import file_slug, subject_slug
from pytest_edueval.core.benchmark import Task
from pytest_edueval.core.errors import DataError, DataWarning
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.metrics import STANDARD
from pytest_edueval.core.model import Model
from pytest_edueval.core.requests import Reply
from pytest_edueval.data.questions import Columns, Layout, Question, QuestionFile, read_questions
from pytest_edueval.data.text import read_text
from pytest_edueval.scoring.labels import listed_letters
from pytest_edueval.scoring.normalising import tokens
from pytest_edueval.scoring.numbers import parse_number
from pytest_edueval.scoring.phrases import without_label
from pytest_edueval.scoring.statements import stated_answers
from pytest_edueval.scoring.verdicts import Criterion

_ENDING = 'Finish your reply with a line of the form "Answer: X", where X is '
_INSTRUCTIONS = {
    "choice": _ENDING + "the letter of the right option.",
    "number": _ENDING + "just the number.",
    "exact": _ENDING + "just the answer, as short as it can be, in the language of the question.",
}
_OPEN_INSTRUCTION = "Answer directly, in the language of the question."
_READERS = {
    "choice": answers.chosen_letter,
    "number": answers.given_number,
    "exact": answers.given_text,
    "contains": answers.contained_text,
}
_BY_REFERENCE = "Is the reply right and complete? Any reference is right, but wording may differ."
_INLINE_KEY = re.compile(r"[(（]?([A-Za-z])(?:[.)）、] ?(.*))?")
_LONG_WORDS = 12  # two Chinese characters count as a word
_NO_SUBJECT = "other"


def _text_or_file(value: Any, info: ValidationInfo) -> Any:
    path = Path(info.context or ".") / os.path.expanduser(value)  # noqa: PTH111
    if os.path.isfile(path):  # noqa: PTH113 (a text is too long a name for Path.is_file)
        return path
    if re.fullmatch(r"\S+\.(txt|md)", str(value)):
        raise ValueError("There is no such file")
    return value


class Questions(Judged):
    """The questions in a CSV, TSV, JSON, JSON Lines or Excel file."""

    path: Path
    scorer: Literal["exact", "contains", "f1", "rouge_l", "judge"] | None = None
    rubric: Annotated[str | Path, AfterValidator(_text_or_file)] | None = None
    protocol: Literal["chat", "logprobs"] = "chat"
    prompt: Path | None = None
    max_tokens: Annotated[int, Field(ge=1)] = 1024

    columns: Columns | None = None
    sheet: str | None = None
    encoding: str | None = None
    answer_as: Literal["letter", "text"] | None = None
    answer_base: Annotated[int, Field(ge=0, le=1)] | None = None
    decimal: Literal["point", "comma"] | None = None

    item_files = frozenset({"path"})

    def __init__(self, path: str | os.PathLike[str], **settings: Any) -> None:
        if "name" not in settings:
            settings["name"] = file_slug(Path(path))
        settings["path"] = path
        super().__init__(**settings)

    def idle_settings(self) -> frozenset[str]:
        return frozenset() if self.scorer == "judge" else JUDGE_SETTINGS | {"rubric"}

    def declare_tasks(self, data: Path | None) -> Sequence[Task]:
        _ = self._template, self._rubric  # a bad file is to be refused before any model loads
        return list(self._tasks)

    def load(self, task: str, data: Path | None) -> list[Item]:
        for note in self._file.notes:
            warnings.warn(DataWarning(note), stacklevel=1)
        return self._items[task]

    async def solve(self, item: Item, model: Model) -> Attempt:
        kind = item.meta["kind"]
        options = "\n".join(f"{a}. {text}" for a, text in zip(LETTERS, item.options, strict=False))
        if self.protocol == "logprobs":
            letters = item.meta["letters"]
            prompt = self._prompt(item.question, options, "Answer:", gap="\n")
            scores = await model.score_options(prompt, [f" {letter}" for letter in letters])
            if scores.best is None:
                return Attempt(answers.chosen_letter(item, Reply(scores.text)))
            return Attempt(letters[scores.best])
        instruction = _INSTRUCTIONS.get(kind, _OPEN_INSTRUCTION)
        reply = await model.chat(self._prompt(item.question, options, instruction, gap="\n\n"))
        if kind in _READERS:
            return Attempt(_READERS[kind](item, reply))
        answer = without_label(reply.text)
        if kind != "judge":
            return Attempt(answer)
        rubric = "\n".join(filter(None, (self._rubric, item.meta["rubric"])))
        material = {"task": item.question, "reference": "\nOR\n".join(item.meta["answers"])}
        criterion = Criterion("quality", 10, rubric or _BY_REFERENCE)
        return await self.judged(model, answer, material, [criterion])

    def _prompt(self, question: str, options: str, instruction: str, gap: str) -> str:
        if self.prompt is None:
            return gap.join(filter(None, (question, options, instruction)))
        # A template that has no place for the options still shows them.
        if options and self._template.fill(options="") == self._template.text:
            question = f"{question}\n{options}"
        return self._template.fill(question=question, options=options, instruction=instruction)

    @cached_property
    def _template(self) -> Template:
        return load_template(
            self.prompt, "", required=("question",), optional=("options", "instruction")
        )

    @cached_property
    def _rubric(self) -> str:
        return (
            read_text(self.rubric).strip() if isinstance(self.rubric, Path) else self.rubric or ""
        )

    @cached_property
    def _file(self) -> QuestionFile:
        layout = Layout(
            columns=self.columns or {},
            sheet=self.sheet,
            encoding=self.encoding,
            answer_as=self.answer_as,
            answer_base=self.answer_base,
            decimal=self.decimal,
            needs_answers=self.scorer != "judge" or self.rubric is None,
        )
        return read_questions(self.path, self.name, layout)

    @cached_property
    def _tasks(self) -> dict[Task, list[Item]]:
        """A task is all right-or-wrong or all graded, so a subject with both becomes two."""
        questions = self._file.questions
        if self.scorer is None and _lack_their_options(questions):
            raise self._refusal(
                questions[0],
                "every answer is a letter, but there are no options. Call their columns A, B, C, "
                "or say that the letters are the answers themselves",
                "scorer=exact",
            )
        names = {subject: subject_slug(subject) for subject in {q.subject for q in questions}}
        subjects: dict[str, dict[bool, list[Item]]] = defaultdict(lambda: defaultdict(list))
        for question in questions:
            item = self._item(question)
            subjects[names[question.subject]][item.meta["kind"] in GRADED].append(item)
        tasks = {}
        for subject, parts in subjects.items():
            if not subject and len(subjects) > 1:
                subject = _NO_SUBJECT if _NO_SUBJECT not in subjects else "no-subject"
            for graded, items in parts.items():
                part = ("open" if graded else "choice") if len(parts) > 1 else ""
                task = Task(
                    "-".join(filter(None, (subject, part))) or self.name,
                    groups=(subject,) if subject and part else (),
                    size=len(items),
                    metrics=(STANDARD[str(self.scorer)],) if graded else (),
                    needs_judge=graded and self.scorer == "judge",
                )
                tasks[task] = items
        return tasks

    @cached_property
    def _items(self) -> dict[str, list[Item]]:
        return {task.name: items for task, items in self._tasks.items()}

    def _item(self, question: Question) -> Item:
        if self.scorer in (None, "exact"):
            question = replace(question, answers=tuple(map(_final_number, question.answers)))
        first = question.answers[0] if question.answers else None
        letters = LETTERS[: len(question.options)] or _inline_letters(question)
        target: object = first
        if letters:
            kind, target = "choice", str(first).lstrip("(（")[0].upper()
        elif self.protocol == "logprobs":
            raise self._refusal(question, "this has no options to score", "protocol=chat")
        elif self.scorer in (None, "exact") and None not in map(parse_number, question.answers):
            kind, target = "number", parse_number(str(first))
        elif self.scorer is None and (words := min(map(_words, question.answers))) > _LONG_WORDS:
            raise self._refusal(
                question,
                f"the answer has about {words:.0f} words, which no reply would match exactly",
                "scorer=rouge_l (or f1, contains, judge, exact)",
            )
        else:
            kind = self.scorer or "exact"
        meta = {
            "kind": kind,
            "letters": letters,
            "answers": () if letters else question.answers,
            "rubric": question.rubric,
        }
        return Item(
            id=question.id,
            question=question.text,
            options=question.options,
            target=target,
            meta=meta,
        )

    def _refusal(self, question: Question, problem: str, setting: str) -> DataError:
        return DataError(
            f"{self.path}, {question.place}: {problem}. Use --edueval-set {self.name}.{setting}"
        )


def _inline_letters(question: Question) -> str:
    """The letters of a question that lists its options in its own text, as EduEval's do."""
    if len(question.answers) != 1 or not (key := _INLINE_KEY.fullmatch(question.answers[0])):
        return ""
    text = re.sub(r"(?<![^\s(])[a-z]\)", lambda label: label[0].upper(), question.text)
    letters = listed_letters(text)
    return letters if key[1].upper() in letters and (key[2] or "") in question.text else ""


def _lack_their_options(questions: Sequence[Question]) -> bool:
    """Options under names that were not recognised would leave the model to guess a letter."""
    return len(questions) > 2 and all(
        re.fullmatch("[A-E]", "".join(each.answers))
        and not each.options
        and not re.search(r"(?i)(?<![a-z])b(?![a-z])", each.text)
        for each in questions
    )


def _final_number(answer: str) -> str:
    """Worked solutions end in `#### 18` in GSM8K, and box their result in MATH."""
    final = next(stated_answers(answer), "") if "\\boxed" in answer else ""
    if marked := re.fullmatch(r"#+ (.+)", answer.rpartition("\n")[2]):
        final = marked[1]
    return final if parse_number(final) is not None else answer


def _words(text: str) -> float:
    return sum(1 if token.isascii() or len(token) > 1 else 0.5 for token in tokens(text))
