"""A question file as a benchmark: its subjects are tasks, and its answers say how to score."""

import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from pytest_edueval.benchmarks._judging import JUDGE_SETTINGS, Judged
from pytest_edueval.benchmarks._prompts import Template, load_template
from pytest_edueval.benchmarks._questions.answers import read_reply
from pytest_edueval.benchmarks._questions.examples import Examples
from pytest_edueval.benchmarks._questions.grading import GRADED
from pytest_edueval.benchmarks._questions.items import ItemMaker, group_into_tasks
from pytest_edueval.benchmarks._questions.names import file_slug
from pytest_edueval.benchmarks._questions.prompts import OWN_PLACEHOLDERS, Prompter, names_in_prompt
from pytest_edueval.core.benchmark import Task
from pytest_edueval.core.capabilities import Capability
from pytest_edueval.core.errors import DataWarning, UsageError
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.messages import Prompt
from pytest_edueval.core.metrics import Metric
from pytest_edueval.core.model import FewShot, Model
from pytest_edueval.core.requests import Reply
from pytest_edueval.data.questions import (
    Column,
    Columns,
    Layout,
    QuestionFile,
    QuestionReader,
    Refusal,
    Remedy,
    listed_rows,
    with_remedies,
)
from pytest_edueval.data.text import read_text
from pytest_edueval.scoring.marking import Tolerance
from pytest_edueval.scoring.phrases import without_label
from pytest_edueval.scoring.reading import READER_VERSION
from pytest_edueval.scoring.verdicts import Criterion

_BY_REFERENCE = "Is the reply right and complete? Any reference is right, but wording may differ."
_NAME_OF_ROWS = "questions"


def _text_or_file(value: Any, info: ValidationInfo) -> Any:
    path = Path(info.context or ".") / os.path.expanduser(value)  # noqa: PTH111
    if os.path.isfile(path):  # noqa: PTH113 (a text is too long a name for Path.is_file)
        return path
    if re.fullmatch(r"\S+\.(txt|md)", str(value)):
        raise ValueError("There is no such file")
    return value


def _one_spelling(value: float | str) -> float | str:
    """So that the command line's `0.01` and TOML's are the same setting to a baseline."""
    tolerance = Tolerance.parse(value)
    return (
        f"{float(100 * tolerance.amount):g}%" if tolerance.is_relative else float(tolerance.amount)
    )


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


@dataclass(frozen=True)
class _Loaded:
    file: QuestionFile
    tasks: Mapping[Task, list[Item]]
    prompter: Prompter
    notes: Sequence[str]


class Questions(Judged):
    """The questions in a CSV, TSV, JSON, JSON Lines, Parquet or Excel file, or in rows.

    The file is read once, when a run first asks for its tasks. docs/question-files.md describes
    the columns and the settings.

    Args:
        path: The file, or any iterable of dictionaries, such as a `datasets.Dataset`.
        metrics: What the test records besides the scorer's metric. With `Metric("accuracy")`,
            the test's assertions make graded items right or wrong too.
        **settings: `name` is the file's by default, and `questions` for rows. `examples` may be
            a file or rows, too.
    """

    path: Path | None = None
    scorer: Literal["exact", "contains", "math", "f1", "rouge_l", "judge"] | None = None
    tolerance: Annotated[float | str, AfterValidator(_one_spelling)] | None = None
    rubric: Annotated[str | Path, AfterValidator(_text_or_file)] | None = None
    protocol: Literal["chat", "logprobs"] = "chat"
    prompt: Path | None = None
    shots: Annotated[int, Field(ge=0)] | None = None
    examples: Path | None = None
    max_tokens: Annotated[int, Field(ge=1)] = 1024

    columns: Columns | None = None
    ignore: Annotated[tuple[Column, ...], BeforeValidator(_listed)] | None = None
    sheet: str | None = None
    encoding: str | None = None
    answer_as: Literal["letter", "text"] | None = None
    answer_base: Annotated[int, Field(ge=0, le=1)] | None = None
    decimal: Literal["point", "comma"] | None = None
    option_separator: str | None = None

    # Whatever these change shows in the items, by which runs are compared.
    item_files = frozenset({"path", "examples", "ignore", "option_separator"})

    def __init__(
        self,
        path: str | os.PathLike[str] | Iterable[Mapping[str, Any]],
        *,
        metrics: Sequence[Metric] = (),
        **settings: Any,
    ) -> None:
        if not isinstance(metrics, Sequence) or not all(isinstance(m, Metric) for m in metrics):
            raise UsageError(f'metrics is a list such as [Metric("accuracy")], not {metrics!r}.')
        self._more_metrics = tuple(metrics)
        self._rows: list[Any] = []
        self._example_rows: list[Any] | None = None
        if isinstance(path, str | os.PathLike):
            settings = {"name": file_slug(Path(path)), **settings, "path": path}
        else:
            settings = {"name": _NAME_OF_ROWS, **settings}
            self._rows = listed_rows(path)
        if not isinstance(settings.get("examples"), str | os.PathLike | None):
            self._example_rows = listed_rows(settings.pop("examples"))
        super().__init__(**settings)

    def reader_version(self) -> int:
        return READER_VERSION

    def idle_settings(self) -> frozenset[str]:
        idle = set() if self.scorer == "judge" else {*JUDGE_SETTINGS, "rubric"}
        if self.scorer not in (None, "exact", "math"):
            idle.add("tolerance")
        return frozenset(idle)

    def declare_tasks(self, data: Path | None) -> Sequence[Task]:
        _ = self._rubric  # a bad file is to be refused before any model loads
        return [self._with_more_metrics(task) for task in self._loaded.tasks]

    def load(self, task: str, data: Path | None) -> list[Item]:
        for note in self._loaded.notes:
            warnings.warn(DataWarning(note), stacklevel=1)
        return self._items[task]

    def column_uses(self) -> Mapping[Column, str]:
        """How each column is taken. This may be known of a file whose rows are refused."""
        return self._reader().column_uses(self._layout)

    def prompt_for(self, item: Item) -> Prompt:
        """What `solve` asks, before the `system` setting is applied."""
        return self._loaded.prompter.prompt(item)

    async def solve(self, item: Item, model: Model) -> Attempt:
        kind, letters = item.meta["kind"], item.meta["letters"]
        shots = len(item.meta.get("examples", ()))
        prompt = FewShot(partial(self._loaded.prompter.prompt, item), shots)
        if self.protocol == "logprobs":
            space = "" if "messages" in item.meta else " "
            scores = await model.score_options(prompt, [space + letter for letter in letters])
            if scores.best is None:
                return await read_reply(item, Reply(scores.text))
            return Attempt(letters[scores.best])
        reply = await model.generate(prompt, tools=item.meta.get("tools", ()))
        if kind not in GRADED:
            tolerance = None if self.tolerance is None else Tolerance.parse(self.tolerance)
            decimal_comma = self._loaded.file.decimal_comma
            return await read_reply(item, reply, tolerance, decimal_comma=decimal_comma)
        answer = without_label(reply.text)
        if kind != "judge":
            return Attempt(answer)
        rubric = "\n".join(filter(None, (self._rubric, item.meta["rubric"])))
        shown = [text for text in item.meta.get("fills", {}).values() if text not in item.question]
        material = {
            "task": "\n\n".join([*shown, item.question]),
            "reference": "\nOR\n".join(item.meta["answers"]),
        }
        criterion = Criterion("quality", 10, rubric or _BY_REFERENCE)
        return await self.judged(model, answer, material, [criterion])

    def _with_more_metrics(self, task: Task) -> Task:
        if not self._more_metrics:
            return task
        metrics = {
            each.name: each for each in (*(task.metrics or self.metrics), *self._more_metrics)
        }
        return replace(task, metrics=tuple(metrics.values()))

    @cached_property
    def _rubric(self) -> str:
        return (
            read_text(self.rubric).strip() if isinstance(self.rubric, Path) else self.rubric or ""
        )

    @cached_property
    def _layout(self) -> Layout:
        names = names_in_prompt(self.prompt)
        return Layout(
            columns=self.columns or {},
            ignore=self.ignore or (),
            sheet=self.sheet,
            encoding=self.encoding,
            answer_as=self.answer_as,
            answer_base=self.answer_base,
            decimal=self.decimal,
            option_separator=self.option_separator,
            judged=self.scorer == "judge",
            has_rubric=self.rubric is not None,
            placeholders=tuple(sorted(names.difference(OWN_PLACEHOLDERS))),
            has_prompt=self.prompt is not None,
            prompt_has_question=self.prompt is None or "question" in names,
        )

    @cached_property
    def _loaded(self) -> _Loaded:
        reader = self._reader()
        origin = self.examples or self._example_rows
        examples = None if origin is None else QuestionReader(origin, self.name)

        def try_remedy(remedy: Remedy) -> None:
            self.with_settings(remedy)._load(reader, examples)

        try:
            return self._load(reader, examples)
        except Refusal as refusal:
            raise with_remedies(refusal, self.name, try_remedy) from None

    @cached_property
    def _items(self) -> dict[str, list[Item]]:
        return {task.name: items for task, items in self._loaded.tasks.items()}

    def _reader(self) -> QuestionReader:
        return QuestionReader(self.path or self._rows, self.name)

    def _load(self, reader: QuestionReader, example_reader: QuestionReader | None) -> _Loaded:
        template = self._template(reader)
        file = reader.read(self._layout)
        option_columns = {column for column, use in file.uses.items() if use == "option"}
        prompter = Prompter(
            template=template,
            scores_options=self.protocol == "logprobs",
            names_option_columns=bool(option_columns)
            and option_columns <= set(file.placeholders.values()),
        )
        items, notes = self._items_of(file), file.notes
        subjects = [question.subject for question in file.questions]
        if self.shots or (example_reader and self.shots is None):
            solved = example_reader.read(self._layout) if example_reader else file
            examples = Examples(solved, self._items_of(solved), prompter)
            items = [
                examples.add_to(*pair, self.shots) for pair in zip(items, subjects, strict=True)
            ]
            notes = tuple(dict.fromkeys((*notes, *solved.notes)))
        need: Capability = "score_options" if prompter.scores_options else "generate"
        tasks = group_into_tasks(self.name, subjects, items, need)
        return _Loaded(file, tasks, prompter, notes)

    def _items_of(self, file: QuestionFile) -> list[Item]:
        maker = ItemMaker(
            file=file,
            columns=self.columns or {},
            scorer=self.scorer,
            scores_options=self.protocol == "logprobs",
            has_tolerance=self.tolerance is not None,
        )
        return maker.items()

    def _template(self, reader: QuestionReader) -> Template | None:
        """The prompt file, which needs `{question}` unless it names columns."""
        if self.prompt is None:
            return None
        columns = list(reader.column_uses(self._layout))
        named = self._layout.named_in_prompt(columns)
        known = [*OWN_PLACEHOLDERS, *named, *(each for each in columns if isinstance(each, str))]
        required = () if named else ("question",)
        optional = [name for name in dict.fromkeys(known) if name not in required]
        return load_template(self.prompt, "", required=required, optional=optional)
