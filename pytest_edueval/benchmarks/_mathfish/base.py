"""What the three benchmarks share: their problems, wordings, exemplars and retries."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from pytest_edueval.benchmarks._data import Revision, refuse_local_revision
from pytest_edueval.benchmarks._mathfish import files
from pytest_edueval.benchmarks._mathfish.asking import Asker
from pytest_edueval.benchmarks._mathfish.draws import Key
from pytest_edueval.benchmarks._mathfish.elements import TableStyle
from pytest_edueval.benchmarks._mathfish.exemplars import built_in_exemplars
from pytest_edueval.benchmarks._mathfish.problems import Problem, read_problems
from pytest_edueval.benchmarks._mathfish.questions import Ask, Question
from pytest_edueval.benchmarks._mathfish.shots import (
    Exemplar,
    choose_shots,
    read_exemplars,
    shots_text,
)
from pytest_edueval.benchmarks._mathfish.standards import Tree
from pytest_edueval.benchmarks._mathfish.task_files import task_record
from pytest_edueval.benchmarks._mathfish.wordings import (
    NUMBERS,
    Wording,
    tagging_wording,
    verification_wording,
)
from pytest_edueval.benchmarks._zeroeval import gsm
from pytest_edueval.core.benchmark import Benchmark, Task, load_items
from pytest_edueval.core.errors import DataError, DataWarning
from pytest_edueval.core.items import Item
from pytest_edueval.core.model import Model
from pytest_edueval.core.outline import Family
from pytest_edueval.scoring.reading import READER_VERSION


def _check_prompt(prompt: object) -> object:
    """Left to the union, 16 would be taken for the name of a file."""
    for each in prompt if isinstance(prompt, list | tuple) else [prompt]:
        if str(each).lstrip("-").isdecimal() and int(str(each)) not in NUMBERS:
            raise ValueError(f"Give 1 to {NUMBERS[-1]}, a list of those, all, or a file")
    return int(prompt) if isinstance(prompt, str) and prompt.isdecimal() else prompt


_Prompt = Annotated[
    int | Annotated[tuple[int, ...], Field(min_length=1)] | Literal["all"] | Path,
    BeforeValidator(_check_prompt),
]


@dataclass(frozen=True)
class Part:
    """A task: one kind of item, in one wording."""

    kind: str
    wording: Wording
    number: int | None = None
    """Of the wording, if the run compares several."""

    @property
    def name(self) -> str:
        return self.kind if self.number is None else f"{self.kind}-{self.groups[1]}"

    @property
    def groups(self) -> tuple[str, ...]:
        return () if self.number is None else (self.kind, f"prompt-{self.number:02}")

    @property
    def suffix(self) -> str:
        """It keeps ids unique."""
        return "" if self.number is None else f"-p{self.number:02}"


class MathFish(Benchmark):
    """The base of the three. A subclass names its kinds of task, and makes their items."""

    family = Family("mathfish", ("mathfish-verification", "mathfish-tagging", "mathfish-traversal"))
    verifying: ClassVar[bool] = False

    split: Literal["train", "dev", "test"] = "dev"
    problems: Literal["gsm"] | Path | None = None
    table_style: TableStyle = "special_token"
    prompt: _Prompt = 1
    shots: Literal[0, 1, 3] = 0
    few_shot_file: Path | None = None
    seed: int = 0
    retries: Annotated[int, Field(ge=0, le=20)] = 0
    buffer: Annotated[int, Field(ge=1)] = 100
    max_tokens: Annotated[int, Field(ge=1)] = 512
    revision: Revision = None

    item_files = frozenset({"revision"})

    def kinds(self) -> Sequence[Task]:
        """The tasks of one wording."""
        raise NotImplementedError

    def items(self, part: Part, data: Path | None) -> Iterator[Item]:
        """The items of one task."""
        raise NotImplementedError

    def first_question(self, item: Item) -> Question:
        """What an item asks first."""
        raise NotImplementedError

    def idle_settings(self) -> frozenset[str]:
        idle = {"split": self.problems is not None, "few_shot_file": not self.shots}
        return frozenset(name for name, is_idle in idle.items() if is_idle)

    def declare_tasks(self, data: Path | None) -> Sequence[Task]:
        refuse_local_revision(self.name, self.revision, data)
        kinds = {task.name: replace(task, needs=("generate",)) for task in self.kinds()}
        parts = self._parts.values()
        return [replace(kinds[part.kind], name=part.name, groups=part.groups) for part in parts]

    def reader_version(self) -> int:
        return READER_VERSION

    def data_source(self, data: Path | None) -> str | None:
        return files.sources(self.split, self.revision, data)

    def load(self, task: str, data: Path | None) -> Iterator[Item]:
        return self.items(self._parts[task], data)

    def task_line(self, item: Item) -> dict[str, Any]:
        """The item's first question, as a line of a task file."""
        return task_record(self.first_question(item), item.question)

    def part_of(self, item: Item) -> Part:
        return self._parts[item.task]

    def read_problems(self, tree: Tree, data: Path | None) -> Sequence[Problem]:
        """The problems that the settings choose. What is odd about them becomes notes."""
        if self.problems == "gsm":
            items = load_items(gsm(), "gsm", data)
            return [Problem(item.id, item.question, source="gsm") for item in items]
        paths = (
            [self.problems] if self.problems else files.split_files(self.split, data, self.revision)
        )
        read = files.read_once(read_problems, paths, tree, self.table_style)
        notes = list(read.notes)
        if not self.problems and paths[0].stem != self.split:
            names = " and ".join(path.name for path in paths)
            notes.insert(0, f"there is no {self.split}.jsonl, so {names} stood in for it")
        for note in notes:
            warnings.warn(DataWarning(note), stacklevel=1)
        return read.problems

    def ask(self, part: Part, level: str, problem: str, key: Key, **subject: Any) -> Ask:
        """A message in the part's wording, with the exemplars that `key` draws."""
        template = part.wording.template(level, shots=bool(self.shots))
        if not self.shots:
            return Ask(template, **subject)
        # A problem is never its own example.
        pool = [exemplar for exemplar in self._exemplars if exemplar.id != problem]
        if len(pool) < self.shots:
            raise DataError(
                f"{self.few_shot_file} has {len(pool)} exemplars for {problem}, "
                f"but {self.name}.shots is {self.shots}."
            )
        shots = choose_shots(pool, self.shots, (self.seed, *key, "shots"))
        info = tuple((shot.id, shot.grade) for shot in shots)
        text = shots_text(shots, level, part.wording.format)
        return Ask(template, few_shots=text, shot_info=info, **subject)

    def asker(self, item: Item, model: Model) -> Asker:
        return Asker(model, item.question, self.buffer, self.retries, self.temperature)

    @cached_property
    def _exemplars(self) -> Sequence[Exemplar]:
        if self.few_shot_file is None:
            return built_in_exemplars(self.verifying)
        paths = [self.few_shot_file]
        return files.read_once(read_exemplars, paths, self.verifying, self.table_style)

    @cached_property
    def _parts(self) -> Mapping[str, Part]:
        prompt = 1 if "prompt" in self.idle_settings() else self.prompt
        word = verification_wording if self.verifying else tagging_wording
        wordings: dict[int | None, Wording]
        if isinstance(prompt, int | Path):
            wordings = {None: word(prompt, self.shots)}
        else:
            wordings = {n: word(n, self.shots) for n in NUMBERS if prompt == "all" or n in prompt}
        parts = (Part(k.name, wording, n) for n, wording in wordings.items() for k in self.kinds())
        return {part.name: part for part in parts}
