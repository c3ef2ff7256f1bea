"""A run as one small file without any text of questions or replies, to commit to git.

Each item has a line of its own, which changes only when its outcome or scores do.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import BaseModel, BeforeValidator, FiniteFloat, ValidationError

from pytest_edueval.core.errors import DataError
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.data.tables import read_text
from pytest_edueval.results.lines import Line, output_digest, record_of
from pytest_edueval.results.saved import check_format, check_results
from pytest_edueval.results.shapes import damage

BASELINE = "baseline.json"
FORMAT = 1
_KIND = "pytest-edueval baseline"
_NO_OUTPUT = "-"
# A failure's reason, a note or a plan's report may quote an item; the rest only makes diffs noisy.
_LEFT_OUT = ("gates", "notes", "baseline", "identity", "seconds", "tokens")


class _More(BaseModel, extra="forbid", defer_build=True):
    sample: int = 0
    scores: dict[str, FiniteFloat] = {}
    facets: list[str] = []
    cluster: str | None = None
    vote: int | None = None
    """Samples of one item that gave the same answer have the same number."""


def _padded(row: Any) -> Any:
    return [*row, {}] if isinstance(row, list) and len(row) == 3 else row


class _Task(BaseModel, defer_build=True):
    outputs: str
    """A digest for each item. They share a line, as most change with any change of model."""
    items: list[Annotated[tuple[str, Outcome, str | None, _More], BeforeValidator(_padded)]]


class _File(BaseModel, defer_build=True):
    run: dict[str, Any]
    items: dict[str, dict[str, _Task]]


def baseline_text(results: Mapping[str, Any], lines: Mapping[Key, Line]) -> str:
    run = {key: value for key, value in results.items() if key not in _LEFT_OUT}
    plan = results.get("plan") or {}
    run["plan"] = {key: plan[key] for key in ("kind", "stopped_early") if key in plan}
    tasks: dict[tuple[str, str], list[Line]] = defaultdict(list)
    for key in sorted(lines, key=_natural):
        tasks[key.benchmark, key.task].append(lines[key])
    items: dict[str, dict[str, Any]] = defaultdict(dict)
    for (benchmark, task), own in tasks.items():
        outputs = " ".join(output_digest(line) or _NO_OUTPUT for line in own)
        items[benchmark][task] = {"outputs": outputs, "items": list(_rows(own))}
    return _dump({"kind": _KIND, "format": FORMAT, "run": run, "items": items}, ()) + "\n"


def is_baseline(path: Path) -> bool:
    """Whether it is an exported baseline, sound or not."""
    try:
        return path.is_file() and ".json" in path.suffixes and _KIND in read_text(path)
    except DataError:
        return False


def read_baseline(path: Path) -> tuple[dict[str, Any], dict[Key, Line]]:
    """The content of the run's `results.json`, and its lines."""
    text = read_text(path)
    foreign = f"{path} is neither a saved run nor a file from `edueval export --format baseline`."
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is damaged: {error}." if _KIND in text else foreign) from None
    if not isinstance(content, dict) or content.get("kind") != _KIND:
        raise DataError(foreign)
    check_format(path, content, FORMAT)
    try:
        file = _File.model_validate(content)
    except ValidationError as error:
        raise DataError(f"{path} {damage(error)}") from None
    check_results(path, file.run)
    lines: dict[Key, Line] = {}
    for benchmark, tasks in file.items.items():
        for name, task in tasks.items():
            for line in _lines(benchmark, name, task):
                if lines.setdefault(record_of(line).key, line) is not line:
                    raise DataError(f"{path} has the item {line['id']!r} twice. Export it again.")
    return file.run, lines


def _rows(lines: list[Line]) -> Iterator[list[Any]]:
    voting = any(line["sample"] for line in lines)
    answers: dict[str, dict[str, int]] = defaultdict(dict)
    for line in lines:
        record = record_of(line)
        given = answers[record.key.id]
        more = {
            "sample": record.key.sample,
            "scores": record.scores,
            "facets": record.facets,
            "cluster": _hidden(record.cluster),
            "vote": voting and record.answer and given.setdefault(record.answer, len(given) + 1),
        }
        extra = {key: value for key, value in more.items() if value}
        yield [record.key.id, record.outcome.value, line.get("digest"), *filter(None, [extra])]


def _hidden(cluster: str | None) -> str | None:
    """A cluster may be named by its passage. One that is hidden already stays as it is."""
    if not cluster or re.fullmatch("#[0-9a-f]{12}", cluster):
        return cluster
    return f"#{fingerprint(cluster)[:12]}"


def _lines(benchmark: str, name: str, task: _Task) -> Iterator[Line]:
    outputs = task.outputs.split()
    if len(outputs) != len(task.items):  # rows were removed by hand
        outputs = [_NO_OUTPUT] * len(task.items)
    for (id_, outcome, digest, more), output in zip(task.items, outputs, strict=True):
        optional = {
            "digest": digest,
            "facets": more.facets,
            "cluster": more.cluster,
            "output_digest": output != _NO_OUTPUT and output,
        }
        line = {
            **Key(benchmark, name, id_, more.sample)._asdict(),
            "outcome": outcome.value,
            "answer": more.vote and f"answer {more.vote}",
            "target": None,
            "output": None,
            "scores": more.scores,
            **{key: value for key, value in optional.items() if value},
        }
        yield cast(Line, line)


def _natural(key: Key) -> tuple[object, ...]:
    """The order of the file must not depend on which worker finished first."""
    padded = re.sub("[0-9]+", lambda digits: digits[0].zfill(12), key.id)
    return key.benchmark, key.task, padded, key.id, key.sample


def _dump(value: Any, path: tuple[str, ...]) -> str:
    """JSON with a line for each item, task, scope and setting."""
    match path:
        case ("items", _, _, _, _) | ("run", "scores" | "skipped", _):
            inline = True
        case _:
            inline = path[:1] == ("run",) and len(path) > 4
    if inline or not value or not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, list):
        return "[\n" + ",\n".join(_dump(each, (*path, "")) for each in value) + "\n]"
    members = (f"{_dump(key, path)}: {_dump(each, (*path, key))}" for key, each in value.items())
    return "{\n" + ",\n".join(members) + "\n}"
