"""What, other than the model, differs between two runs."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.errors import some
from pytest_edueval.core.hashing import plain
from pytest_edueval.core.outline import Outline
from pytest_edueval.results.tallies import TaskName

_LONGEST = 60


@dataclass(frozen=True)
class Setup:
    """How a run put its questions and graded the replies."""

    label: str
    """What sentences call the run."""
    outlines: Mapping[str, Outline]
    data: Mapping[str, Mapping[str, str]]
    """A fingerprint of each task, by benchmark."""
    judge: ModelInfo | None


@dataclass(frozen=True)
class Change:
    """One way in which two runs put a benchmark differently."""

    benchmark: str
    key: str
    """A setting's name, or `version`, `judge` or `test`."""
    name: str
    """What a verdict calls it."""
    sentence: str


@dataclass(frozen=True)
class Leeway:
    """How far a run may differ from its baseline."""

    allow: Collection[str] = ()
    """Settings, as `KEY` or `BENCHMARK.KEY`, and `items`, `test`, `judge` or `version`."""
    require_complete: bool = False
    digests: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Of each selected item's question, by benchmark and id. Only `allow` needs them."""

    def allows(self, benchmark: str, key: str) -> bool:
        """Whether this may differ for this benchmark."""
        return key in self.allow or f"{benchmark}.{key}" in self.allow


def mismatches(a: Setup, b: Setup, tasks: Collection[TaskName]) -> list[str]:
    """A sentence for each difference that makes the scores of these tasks incomparable."""
    sentences = [change.sentence for change in setup_changes(a, b, tasks)]
    return [*dict.fromkeys(sentences), *data_mismatch(a, b, changed_data(a, b, tasks))]


def setup_changes(a: Setup, b: Setup, tasks: Collection[TaskName]) -> Iterator[Change]:
    """The versions, settings and judges that differ for these tasks."""

    def change(benchmark: str, key: str, name: str, first: object, second: object) -> Change:
        sentence = f"{name} is {first} in {a.label} and {second} in {b.label}"
        return Change(benchmark, key, name, sentence)

    for old, new in _shared(a, b, tasks):
        name = new.name
        if old.version != new.version:
            yield change(name, "version", f"the version of {name}", old.version, new.version)
        for key in _changed_settings(old, new):
            shown = (_shown(outline.settings.get(key)) for outline in (old, new))
            yield change(name, key, f"{name}.{key}", *shown)
        judged = any(task.needs_judge and (name, task.name) in tasks for task in new.tasks)
        if judged and not _same_judge(a.judge, b.judge):
            yield change(name, "judge", "the judge", *_judge_texts(a.judge, b.judge))


def changed_data(
    a: Setup, b: Setup, tasks: Collection[TaskName], reworded: Collection[str] = ()
) -> list[TaskName]:
    """The tasks that both runs loaded, with other items in each.

    A fingerprint may have several parts, joined by `+`, of which the first is of the documents
    alone. They are compared as far as both have them, and only the first for the benchmarks that
    are `reworded`.
    """
    changed = []
    for benchmark, task in sorted(tasks):
        before, after = a.data.get(benchmark, {}).get(task), b.data.get(benchmark, {}).get(task)
        if before is None:
            continue
        parts = list(zip(before.split("+"), (after or "").split("+"), strict=False))
        if any(old != new for old, new in (parts[:1] if benchmark in reworded else parts)):
            changed.append((benchmark, task))
    return changed


def data_mismatch(a: Setup, b: Setup, changed: Collection[TaskName]) -> list[str]:
    """A sentence on the tasks whose data has changed, if there are any."""
    scopes = [b.outlines[benchmark].task_scope(task) for benchmark, task in changed]
    return [f"the data of {some(scopes)} differs between {a.label} and {b.label}"] if scopes else []


def changed_tests(a: Setup, b: Setup, tasks: Collection[TaskName]) -> list[Change]:
    """An edit to a test may be harmless, or may change what counts as right."""
    return [
        Change(
            new.name,
            "test",
            f"the test of {new.name}",
            f"{'a helper' if old.test == new.test else 'the body'} of the test of {new.name} has "
            f"changed since {a.label}, so the two may not count the same answers as right",
        )
        for old, new in _shared(a, b, tasks)
        if _known_to_differ(old.test, new.test) or _known_to_differ(old.helpers, new.helpers)
    ]


def vanished_tasks(a: Setup, b: Setup, tasks: Collection[TaskName]) -> list[TaskName]:
    """Those that `a` ran and `b` does not have, in benchmarks of which `tasks` has all the rest."""
    vanished = []
    for _, new in _shared(a, b, tasks):
        names = {task.name for task in new.tasks}
        if all((new.name, name) in tasks for name in names):
            vanished += [(new.name, name) for name in a.data.get(new.name, ()) if name not in names]
    return vanished


def changed_readers(a: Setup, b: Setup, tasks: Collection[TaskName]) -> list[str]:
    """The benchmarks whose replies the two runs read by different rules."""
    return [new.name for old, new in _shared(a, b, tasks) if old.reader != new.reader]


def _known_to_differ(old: str, new: str) -> bool:
    """An imported run, or one of an earlier release, may lack a fingerprint."""
    return bool(old and new) and old != new


def _shared(a: Setup, b: Setup, tasks: Collection[TaskName]) -> Iterator[tuple[Outline, Outline]]:
    benchmarks = {benchmark for benchmark, _ in tasks}
    for name, outline in b.outlines.items():
        if name in benchmarks and name in a.outlines:
            yield a.outlines[name], outline


def _changed_settings(old: Outline, new: Outline) -> list[str]:
    """A setting that one run lacks has changed only if the other gave it a value of its own."""
    keys = {**old.settings, **new.settings}
    differing = [k for k in keys if _essence(old.settings.get(k)) != _essence(new.settings.get(k))]
    changed = [key for key in differing if key in old.settings and key in new.settings]
    # A run of all the items holds those of any subset.
    added = [key for key in differing if key not in (*old.settings, *new.defaults, "subset")]
    gone = [key for key in differing if key not in (*new.settings, *old.defaults)]
    # Another protocol leaves some settings idle, which would only bury the cause.
    return [*(changed or gone), *added]


def _is_file(value: Any) -> bool:
    return isinstance(value, Mapping) and value.keys() == {"file", "content"}


def _essence(value: Any) -> Any:
    return value["content"] if _is_file(value) else plain(value)


def _shown(value: Any) -> str:
    if _is_file(value):
        return f"{value['file']} (content {str(value['content'])[:8]})"
    text = "not set" if value is None else json.dumps(plain(value), ensure_ascii=False)
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."


def _same_judge(a: ModelInfo | None, b: ModelInfo | None) -> bool:
    if a is None or b is None:
        return a is b
    if not (a.fingerprint and b.fingerprint):
        # An earlier release saved other settings, and a judge may have been given a revision since.
        # The source of a function's file changes with any other code in it.
        keys = a.settings.keys() & b.settings.keys() - {"revision", "source"}
        a, b = (ModelInfo(each.spec, {key: each.settings[key] for key in keys}) for each in (a, b))
    return a.same_as(b)


def _judge_texts(a: ModelInfo | None, b: ModelInfo | None) -> list[str]:
    """Each judge, with what tells it from the other."""
    texts = []
    for judge, other in ((a, b), (b, a)):
        if judge is None:
            texts.append("not set")
        elif judge.fingerprint:
            texts.append(f"{judge.spec} (fingerprint {judge.fingerprint[:8]})")
        elif other and other.spec == judge.spec:
            own = {k: v for k, v in judge.settings.items() if other.settings.get(k) != v}
            texts.append(f"{judge.spec} with {_shown(own)}")
        else:
            texts.append(judge.spec)
    return texts
