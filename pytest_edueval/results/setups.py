"""What, other than the model, differs between two runs."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.errors import some
from pytest_edueval.core.hashing import plain
from pytest_edueval.core.outline import Outline
from pytest_edueval.results.scores import TaskName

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


def mismatches(a: Setup, b: Setup, tasks: Collection[TaskName]) -> list[str]:
    """A sentence for each difference that makes the scores of these tasks incomparable."""

    def sentence(what: str, first: str, second: str) -> str:
        return f"{what} is {first} in {a.label} and {second} in {b.label}"

    found, judged = [], False
    for old, new in _shared(a, b, tasks):
        name = new.name
        if old.version != new.version:
            found.append(sentence(f"the version of {name}", str(old.version), str(new.version)))
        for key in _changed_settings(old.settings, new.settings):
            shown = (_shown(outline.settings.get(key)) for outline in (old, new))
            found.append(sentence(f"{name}.{key}", *shown))
        own = [task for task in new.tasks if (name, task.name) in tasks]
        before, after = a.data.get(name, {}), b.data.get(name, {})
        if changed := [
            new.task_scope(task.name)
            for task in own
            if task.name in before and before[task.name] != after.get(task.name)
        ]:
            found.append(f"the data of {some(changed)} differs between {a.label} and {b.label}")
        judged = judged or any(task.needs_judge for task in own)
    if judged and not _same_judge(a.judge, b.judge):
        found.append(sentence("the judge", _judge_text(a.judge), _judge_text(b.judge)))
    return found


def changed_tests(a: Setup, b: Setup, tasks: Collection[TaskName]) -> list[str]:
    """An edit to a test may be harmless, or may change what counts as right."""
    return [
        f"the body of the test of {new.name} has changed since {a.label}, "
        "so the two may not count the same answers as right"
        for old, new in _shared(a, b, tasks)
        if old.test and new.test and old.test != new.test
    ]


def _shared(a: Setup, b: Setup, tasks: Collection[TaskName]) -> Iterator[tuple[Outline, Outline]]:
    benchmarks = {benchmark for benchmark, _ in tasks}
    for name, outline in b.outlines.items():
        if name in benchmarks and name in a.outlines:
            yield a.outlines[name], outline


def _changed_settings(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    changed = [key for key in {**old, **new} if _essence(old.get(key)) != _essence(new.get(key))]
    # Another protocol brings its own settings, which would only bury the cause.
    return [key for key in changed if key in old and key in new] or changed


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
    if a.fingerprint and b.fingerprint:
        return a.fingerprint == b.fingerprint
    return a.spec == b.spec


def _judge_text(judge: ModelInfo | None) -> str:
    if judge is None:
        return "not set"
    return judge.spec + (f" (fingerprint {judge.fingerprint[:8]})" if judge.fingerprint else "")
