"""From a file's questions to items and tasks. An item's `kind` says how it is asked and marked."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase as LETTERS
from typing import Any

from pytest_edueval.benchmarks._questions.grading import GRADED
from pytest_edueval.benchmarks._questions.names import subject_slug
from pytest_edueval.core.capabilities import Capability
from pytest_edueval.core.errors import some
from pytest_edueval.core.items import Item
from pytest_edueval.core.metrics import STANDARD
from pytest_edueval.core.outline import Task
from pytest_edueval.data.questions import UNUSED, Columns, Question, QuestionFile, Refusal, Remedy
from pytest_edueval.scoring.letters import listed_letters
from pytest_edueval.scoring.normalising import tokens
from pytest_edueval.scoring.numbers import parse_number, parse_quantity
from pytest_edueval.scoring.statements import boxed

_INLINE_KEY = re.compile(r"[(（]?([A-Za-z])(?:[.)）、] ?(.*))?")
_BRACKETED_UNIT = re.compile(r"[^()]+ \([^()\d]+(?:(?<=[m^])[23])?\)")
_LONG_WORDS = 12  # two Chinese characters count as a word
_NO_SUBJECT = "other"


@dataclass(frozen=True, kw_only=True)
class ItemMaker:
    """Makes the items of one file, under the settings that decide their kinds."""

    file: QuestionFile
    columns: Columns
    scorer: str | None
    scores_options: bool
    has_tolerance: bool

    def items(self) -> list[Item]:
        """An item for each question."""
        questions = self.file.questions
        if self.scorer is None and _lack_their_options(questions):
            unused = [column for column, use in self.file.uses.items() if use == UNUSED]
            names = f" Perhaps they are in {some(map(repr, unused), 10)}." if unused else ""
            raise self._refusal(
                questions[0],
                f"every answer is a letter, but there are no options.{names} Call their columns "
                "A, B, C, unless the letters are the answers themselves.",
                {"columns": {**self.columns, "options": unused[0] if len(unused) == 1 else unused}},
                {"scorer": "exact"},
            )
        return [self._item(question) for question in questions]

    def _item(self, question: Question) -> Item:
        answers = question.answers
        if self.scorer == "math":
            answers = tuple(boxed(each) or _final_number(each) for each in answers)
        elif self.scorer in (None, "exact"):
            answers = tuple(map(_final_number, answers))
        letters = LETTERS[: len(question.options)] or _inline_letters(question.text, answers)
        kind, target = self._kind_and_target(question, answers, is_choice=bool(letters))
        meta: dict[str, Any] = {
            "kind": kind,
            "letters": letters,
            "answers": () if letters else answers,
            "rubric": question.rubric,
        }
        # `meta` is fingerprinted, so a key that a row has no use for would void its baselines.
        optional = {"messages": question.messages, "tools": question.tools, "fills": question.fills}
        meta |= {key: value for key, value in optional.items() if value}
        return Item(
            id=question.id,
            question=question.text,
            options=question.options,
            target=target,
            meta=meta,
            row=question.row,
        )

    def _kind_and_target(
        self, question: Question, answers: Sequence[str], *, is_choice: bool
    ) -> tuple[str, object]:
        if self.scores_options and (question.tools or not is_choice):
            problem = (
                "this has tools. Remove them."
                if question.tools
                else "this has no options to score. Add some."
            )
            raise self._refusal(question, problem, {"protocol": "chat"})
        if question.calls:
            return "calls", question.calls[0] if len(question.calls) == 1 else [*question.calls]
        if is_choice:
            return "choice", answers[0].lstrip("(（")[0].upper()
        if self.scorer in (None, "exact") and None not in map(self._number, answers):
            return "number", self._number(answers[0])
        if self.scorer is None and (words := min(map(_words, answers))) > _LONG_WORDS:
            scorers = ["math"] if "\\" in answers[0] else ["rouge_l", "judge", "contains"]
            raise self._refusal(
                question,
                f"the answer has about {words:.0f} words, which no reply would match exactly. "
                "Shorten it.",
                *({"scorer": scorer} for scorer in (*scorers, "exact")),
            )
        return self.scorer or "exact", answers[0] if answers else None

    def _number(self, answer: str) -> object:
        """`13 (birds)` is a number. `30 days` is text, unless a tolerance says otherwise."""
        if self.has_tolerance or _BRACKETED_UNIT.fullmatch(answer):
            quantity = parse_quantity(answer)
            return quantity.value if quantity else None
        return parse_number(answer)

    def _refusal(self, question: Question, problem: str, *choices: Remedy) -> Refusal:
        return Refusal(f"{self.file.name}, {question.place}: {problem}", choices)


def group_into_tasks(
    benchmark: str, subjects: Sequence[str], items: Sequence[Item], need: Capability
) -> dict[Task, list[Item]]:
    """A task is all right-or-wrong or all graded, so a subject with both becomes two."""
    slugs = {subject: subject_slug(subject) for subject in set(subjects)}
    by_subject: dict[str, dict[bool, list[Item]]] = defaultdict(lambda: defaultdict(list))
    for subject, item in zip(subjects, items, strict=True):
        by_subject[slugs[subject]][item.meta["kind"] in GRADED].append(item)
    tasks = {}
    for subject, parts in by_subject.items():
        if not subject and len(by_subject) > 1:
            subject = _NO_SUBJECT if _NO_SUBJECT not in by_subject else "no-subject"
        for graded, members in parts.items():
            part = ("open" if graded else "choice") if len(parts) > 1 else ""
            kind = members[0].meta["kind"]
            has_tools = any("tools" in each.meta for each in members)
            task = Task(
                "-".join(filter(None, (subject, part))) or benchmark,
                groups=(subject,) if subject and part else (),
                size=len(members),
                metrics=(STANDARD[kind],) if graded else (),
                needs_judge=kind == "judge",
                needs=(need, "tools") if has_tools else (need,),
            )
            tasks[task] = members
    return tasks


def _inline_letters(question: str, answers: Sequence[str]) -> str:
    """The letters of a question that lists its options in its own text, as EduEval's do."""
    if len(answers) != 1 or not (key := _INLINE_KEY.fullmatch(answers[0])):
        return ""
    text = re.sub(r"(?<![^\s(])[a-z]\)", lambda label: label[0].upper(), question)
    letters = listed_letters(text)
    return letters if key[1].upper() in letters and (key[2] or "") in question else ""


def _lack_their_options(questions: Sequence[Question]) -> bool:
    """Options under names that were not recognised would leave the model to guess a letter."""
    return len(questions) > 2 and all(
        re.fullmatch("[A-E]", "".join(each.answers))
        and not each.options
        and not re.search(r"(?i)(?<![a-z])b(?![a-z])", " ".join([each.text, *each.fills.values()]))
        for each in questions
    )


def _final_number(answer: str) -> str:
    """Worked solutions end in `#### 18` in GSM8K, and box their result in MATH."""
    final = boxed(answer) or ""
    if marked := re.fullmatch(r"#+ (.+)", answer.rpartition("\n")[2]):
        final = marked[1]
    return final if parse_number(final) is not None else answer


def _words(text: str) -> float:
    return sum(1 if token.isascii() or len(token) > 1 else 0.5 for token in tokens(text))
