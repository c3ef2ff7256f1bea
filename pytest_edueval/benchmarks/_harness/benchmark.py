"""The benchmark that a task, a group or a tag of lm-evaluation-harness becomes."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field

from pytest_edueval.benchmarks._harness import identity
from pytest_edueval.benchmarks._harness.asking import ask, responses
from pytest_edueval.benchmarks._harness.averages import group_averages, groups_of
from pytest_edueval.benchmarks._harness.building import loading
from pytest_edueval.benchmarks._harness.definitions import (
    Definition,
    Member,
    define,
    is_task_file,
    name_in,
)
from pytest_edueval.benchmarks._harness.generation import generates
from pytest_edueval.benchmarks._harness.index import matching_names, original_name
from pytest_edueval.benchmarks._harness.items import answer_of, items_of
from pytest_edueval.benchmarks._harness.loaded import LoadedTask, unsupported
from pytest_edueval.benchmarks._harness.measures import Measures, declared_measures
from pytest_edueval.benchmarks._harness.names import scope_name
from pytest_edueval.benchmarks._harness.prompting import Document, Prompting
from pytest_edueval.benchmarks._harness.sandboxing import Watched, declares_code, failure_of
from pytest_edueval.core.benchmark import Benchmark
from pytest_edueval.core.capabilities import Capability
from pytest_edueval.core.errors import DataWarning, UsageError, explain
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.metrics import ACCURACY, Average, Metric
from pytest_edueval.core.model import Model
from pytest_edueval.core.outline import Task
from pytest_edueval.core.replies import split_reply
from pytest_edueval.core.requests import Reply, Sampling

_SCORED_WITH_REASONING = (
    "the reply was scored with its reasoning, as lm-eval does. Set strip_reasoning=true to "
    "score what follows it"
)
_OUT_OF_TIME = (
    "a program was ended by the clock, and counts as wrong. A very busy machine can cause that"
)


def _whole_or_share(first: float) -> float:
    if first >= 1 and first != int(first):
        raise ValueError("It is a number of items, or a share below 1")
    return first if first < 1 else int(first)


class Harness(Benchmark):
    """A task, group or tag of lm-evaluation-harness. Make one with `harness()`.

    lm-eval is imported when its tasks are first declared, and a task's data when it is loaded.
    """

    declares_lazily = True
    prompts_hold_system = True
    _has_own_test: ClassVar[bool] = True
    """A test in a suite file decides what is right. Otherwise the task's metrics do."""

    shots: Annotated[int, Field(ge=0)] | None = None
    chat: bool | None = None
    multiturn: bool | None = None
    first: Annotated[float, Field(gt=0), AfterValidator(_whole_or_share)] | None = None
    same_examples: bool | None = None
    strip_reasoning: bool | None = None
    metadata: dict[str, Any] | None = None
    top_k: Annotated[int, Field(ge=0)] | None = None
    min_p: Annotated[float, Field(ge=0, le=1)] | None = None

    def __init__(self, task: str | Path, /, **settings: Any) -> None:
        is_file = isinstance(task, Path) or is_task_file(task)
        self.source = Path(task).expanduser().absolute() if is_file else task
        if "name" not in settings:
            source = self.source
            settings["name"] = name_in(source) if isinstance(source, Path) else scope_name(source)
        super().__init__(**settings)

    @cached_property
    def definition(self) -> Definition:
        """Its tasks and groups."""
        return define(self.source)

    @property
    def numbered(self) -> bool:  # type: ignore[override]
        """The ids of a task that was renamed keep lm-eval's name, so its tests' names have both."""
        return all(self._task_name(each) == each.name for each in self.definition.members.values())

    @cached_property
    def sampling(self) -> Sampling:
        """What all its requests share. Each adds its task's own settings."""
        return Sampling(raw=not self.strip_reasoning, truncate=True)

    def idle_settings(self) -> frozenset[str]:
        return frozenset({"multiturn"} if self.multiturn and not self.chat else ())

    def saved_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        configs = {name: member.config for name, member in self.definition.members.items()}
        return {
            **settings,
            **identity.settings_in_effect(configs, self.given_settings()),
            "strip_reasoning": self.strip_reasoning or None,
            "metadata": None,  # its effect is on the documents, which have a fingerprint
            "task": self.definition.name,
        }

    def declare_tasks(self, data: Path | None) -> Sequence[Task]:
        return [
            Task(
                self._task_name(member),
                groups=groups_of(name, self.definition.groups),
                metrics=self._metrics(self._declared[name]),
                needs_sandbox=declares_code(member),
                needs=() if "class" in member.config else self._needs(member),
            )
            for name, member in self.definition.members.items()
        ]

    def declare_averages(self) -> Sequence[Average]:
        return group_averages(self.name, self.definition.groups, self._declared)

    def load(self, task: str, data: Path | None) -> list[Item]:
        member = self._member(task)
        prompting = Prompting(
            shots=identity.shots_of(member.config, self.shots),
            chat=bool(self.chat),
            multiturn=bool(self.chat) and self.multiturn is not False,
            system=self.system,
            same_examples=bool(self.same_examples),
            first=self.first,
        )
        if self.shots and not prompting.shots:
            warnings.warn(
                f"{self.name}.shots is ignored where a task's file says num_fewshot: 0, as in "
                "lm-eval",
                DataWarning,
                stacklevel=1,
            )
        loaded = self._loaded[task] = LoadedTask(member, data, prompting, self.metadata)
        with loading(member):
            return items_of(loaded)

    def loaded_task(self, task: Task) -> Task:
        loaded = self._loaded[task.name]
        kinds = {request.generates for each in loaded.documents[:1] for request in each.requests}
        needs = task.needs or tuple(each for kind in kinds for each in self._needs_to(kind))
        metrics = self._metrics(loaded.measures)
        return replace(task, metrics=metrics, needs=needs, needs_sandbox=loaded.runs_code)

    def fingerprint_items(self, items: Sequence[Item]) -> str:
        """Three hashes, of which a log of lm-eval can give the first or the first two."""
        documents: list[Document] = [item.meta["document"] for item in items]
        texts = (
            [text for each in document.requests for text in (each.context, each.continuation)]
            for document in documents
        )
        parts = (
            identity.documents_fingerprint((d.number, d.row, d.target) for d in documents),
            identity.prompts_fingerprint(texts),
            items[0].meta["task"].scoring_fingerprint if items else "",
        )
        return "+".join(parts)

    async def solve(self, item: Item, model: Model) -> Attempt:
        loaded, document = _parts_of(item)
        sandbox = Watched(model.sandbox) if loaded.runs_code else None
        notes = await ask(document.requests, model, self.given_settings())
        answered = responses(document.requests, model.turns)
        notes += self._notes_on(model.turns[-1].result)
        if sandbox is None:
            return Attempt(answer_of(loaded, item, answered), notes=tuple(notes))
        details = {"values": await loaded.evaluate_in(sandbox, document, answered)}
        if sandbox.timed_out:
            notes.append(_OUT_OF_TIME)
        return Attempt(model.turns[0].output, details=details, notes=tuple(notes))

    def scores(self, item: Item, attempt: Attempt) -> dict[str, Any]:
        """The item's metrics, by the task's own filters and functions, ready for `record`.

        A mean is a number. Any other metric is what its aggregate takes, such as a pair of the
        right label and the predicted one.
        """
        loaded, document = _parts_of(item)
        replies = (turn.result for turn in attempt.turns if isinstance(turn.result, Reply))
        withheld = any(reply.refusal is not None for reply in replies)
        if loaded.runs_code:
            return loaded.measures.scores(attempt.details["values"], withheld=withheld)
        try:
            values = loaded.evaluate(document, responses(document.requests, attempt.turns))
        except AssertionError as error:  # it must not read as a wrong answer
            raise RuntimeError(f"the task's scoring failed: {explain(error)}") from error
        return loaded.measures.scores(values, withheld=withheld)

    def requirements(self) -> list[str]:
        """A sentence on each thing that its tasks need, besides a model and their data."""
        members = self.definition.members.values()
        needs = dict.fromkeys(filter(None, map(unsupported, members)))
        sentences = [f"It needs {need}, which pytest-edueval does not support." for need in needs]
        if any(map(declares_code, members)):
            sentences.append("It runs the model's code, so it needs --edueval-sandbox.")
        return sentences

    @cached_property
    def _declared(self) -> dict[str, Measures]:
        declared = {}
        for name, member in self.definition.members.items():
            try:
                declared[name] = declared_measures(member.config)
            except (AttributeError, KeyError, TypeError) as error:
                problem = explain(error)
                raise UsageError(
                    f"{name} has a bad metric_list or filter_list: {problem}"
                ) from None
        return declared

    @cached_property
    def _loaded(self) -> dict[str, LoadedTask]:
        return {}

    def _task_name(self, member: Member) -> str:
        """A benchmark of one task has no scope below its own, whatever name it was given."""
        return self.name if member.name == self.definition.name else member.name

    def _member(self, task: str) -> Member:
        members = self.definition.members.values()
        return next(member for member in members if self._task_name(member) == task)

    def _metrics(self, measures: Measures) -> tuple[Metric, ...]:
        if self._has_own_test or measures.deciding or not measures.metrics:
            return (*measures.metrics, ACCURACY)
        return measures.metrics

    def _needs(self, member: Member) -> tuple[Capability, ...]:
        if self.chat and member.config.get("gen_prefix") and generates(member.config):
            return ("generate", "render_chat")
        return self._needs_to(generates(member.config))

    def _needs_to(self, generate: bool) -> tuple[Capability, ...]:
        if generate:
            return ("generate",)
        return ("score_text", "render_chat") if self.chat else ("score_text",)

    def _notes_on(self, result: object) -> list[str]:
        if isinstance(result, Reply) and self.sampling.raw and split_reply(result.text).reasoning:
            return [_SCORED_WITH_REASONING]
        return []


class _Suiteless(Harness):
    """One that was named on the command line or in the configuration, and is tested by `grade`."""

    declares_lazily = False
    _has_own_test = False

    def __init__(self, task: str | Path, /, **settings: Any) -> None:
        """Without this, type checkers would derive another signature from the settings."""
        super().__init__(task, **settings)


class Logged(_Suiteless):
    """One that a log of lm-eval describes. It gives an outline, and cannot be run."""

    def __init__(
        self, definition: Definition, measures: dict[str, Measures], /, **settings: Any
    ) -> None:
        super().__init__(definition.name, **settings)
        self.definition = definition
        self._declared = measures


def harness(task: str | Path, /, **settings: Any) -> Harness:
    """A task, group or tag of lm-evaluation-harness, as a benchmark.

    Args:
        task: lm-eval's name for it, or the path of a YAML task file.
        **settings: `shots`, `chat`, `multiturn`, `system`, `first`, `same_examples`,
            `strip_reasoning`, `metadata`, `top_k`, `min_p`, and those of every benchmark. Left
            unset, each is what lm-eval's command would use.
    """
    return Harness(task, **settings)


def benchmarks_for(text: str, base: Path) -> list[Benchmark]:
    """The benchmarks of one `--edueval-task`: names, globs and files, with commas between."""
    return [_Suiteless(source) for source in dict.fromkeys(_sources(text, base))]


def _sources(text: str, base: Path) -> list[str | Path]:
    path = base / Path(text).expanduser()
    if is_task_file(text) and ("," not in text or path.is_file()):
        return [path.resolve()]
    if "," in text:
        parts = filter(None, map(str.strip, text.split(",")))
        return [source for part in parts for source in _sources(part, base)]
    if "/" in text and path.is_dir():
        raise UsageError(f"{path} is a folder. Name a task's or a group's YAML file in it.")
    return [*(matching_names(text) or [original_name(text) or text])]


def grade(benchmark: Benchmark, item: Item, attempt: Attempt, record: Callable[..., None]) -> None:
    """The test of a task that has no suite file. Its first right-or-wrong metric decides."""
    __tracebackhide__ = True
    assert isinstance(benchmark, Harness)
    scores = benchmark.scores(item, attempt)
    record(**scores)
    measures = _parts_of(item)[0].measures
    if (measures.deciding or not measures.metrics) and not measures.is_right(scores):
        name = next((name for name in measures.deciding if name in scores), None)
        verdict = f"{name} is {scores[name]:g}" if name else "no metric says it is right"
        failures = [failure_of(each) for each in attempt.executions if not each.passed]
        raise AssertionError(": ".join([verdict, *failures[:1]]))


def task_files(benchmarks: Iterable[Benchmark]) -> list[Path]:
    """The users' task files that these benchmarks come from."""
    sources = (each.source for each in benchmarks if isinstance(each, Harness))
    return [source for source in sources if isinstance(source, Path)]


def _parts_of(item: Item) -> tuple[LoadedTask, Document]:
    return item.meta["task"], item.meta["document"]
