"""A run as one small file without any text of questions or replies, to commit to git.

Each item has a line of its own, which changes only when its outcome or scores do. What changes
with any change of model, such as log-probabilities, shares one line for each task.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    FiniteFloat,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
)

from pytest_edueval.core.errors import DataError
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.core.metrics import COSTS, SECONDS, Metric
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.data.text import read_text
from pytest_edueval.results.lines import Line, SectionLine, output_digest, record_of, turns_of
from pytest_edueval.results.logprobs import LOGPROB_DIGITS, Options
from pytest_edueval.results.saved import check_format, check_results
from pytest_edueval.results.shapes import damage
from pytest_edueval.results.tallies import natural_order

T = TypeVar("T")

BASELINE = "baseline.json"
FORMAT = 2
"""A file whose rows have none of the newer keys is written as format 1, which 0.1 reads."""
_SINCE_FORMAT_2 = frozenset({"stats", "sections", "distributions"})
_KIND = "pytest-edueval baseline"
_NONE = "-"
# A failure's reason, a note or a plan's report may quote an item; the rest only makes diffs noisy.
_LEFT_OUT = (
    "gates",
    "notes",
    "skip_reasons",
    "baseline",
    "identity",
    "seconds",
    "tokens",
    "computed_tokens",
)
_METRIC_DEFAULTS = asdict(Metric(""))


class _More(BaseModel, extra="forbid", defer_build=True):
    sample: int = 0
    scores: dict[str, FiniteFloat] = {}
    stats: dict[str, list[int | FiniteFloat]] = {}
    sections: list[SectionLine] = []
    distributions: str | None = None
    facets: list[str] = []
    cluster: str | None = None
    vote: int | None = None
    """Samples of one item that gave the same answer have the same number."""


def _padded(row: Any) -> Any:
    return [*row, {}] if isinstance(row, list) and len(row) == 3 else row


def _words(text: Any) -> Any:
    return [None if w == _NONE else w for w in text.split()] if isinstance(text, str) else text


def _numbers(word: Any) -> Any:
    return word.split(",") if isinstance(word, str) else word


_Column = Annotated[list[T | None], BeforeValidator(_words)]


class _Task(BaseModel, defer_build=True):
    """Each field but `items` is saved as one string, with a word for each item."""

    outputs: _Column[str]
    output_tokens: _Column[NonNegativeInt] = []
    seconds: _Column[Annotated[FiniteFloat, Field(ge=0)]] = []
    logprobs: _Column[Annotated[list[FiniteFloat], BeforeValidator(_numbers)]] = []
    key_positions: _Column[NonNegativeInt] = []
    option_lengths: _Column[Annotated[list[PositiveInt], BeforeValidator(_numbers)]] = []
    items: list[Annotated[tuple[str, Outcome, str | None, _More], BeforeValidator(_padded)]]

    def aligned(self, column: list[T | None]) -> list[T | None]:
        """A value for each item, or none at all if rows were removed by hand."""
        return column if len(column) == len(self.items) else [None] * len(self.items)


class _File(BaseModel, defer_build=True):
    run: dict[str, Any]
    items: dict[str, dict[str, _Task]]


def baseline_text(
    results: Mapping[str, Any], lines: Mapping[Key, Line], options: Mapping[Key, Options]
) -> str:
    """The file for a run, from its `results.json`, its lines and what is known of their options."""
    declared = {
        (benchmark, task["name"]): {metric["name"]: metric for metric in task.get("metrics", [])}
        for benchmark, outline in results.get("benchmarks", {}).items()
        for task in outline["tasks"]
    }
    costs = COSTS.keys() - {name for metrics in declared.values() for name in metrics}
    tasks: dict[tuple[str, str], list[Key]] = defaultdict(list)
    # The order must not depend on which worker finished first.
    for key in sorted(lines, key=lambda k: (k.task_name, natural_order(k.id), k.sample)):
        tasks[key.task_name].append(key)
    items: dict[str, dict[str, Any]] = defaultdict(dict)
    format_ = 1
    for (benchmark, task), keys in tasks.items():
        own, metrics = [lines[key] for key in keys], declared.get((benchmark, task), {}).values()
        # The stats of a custom aggregate may be text, and serve no gate that needs a baseline.
        counted = {m["name"] for m in metrics if m.get("aggregate") != "custom"}
        columns = _columns(own, [options.get(key, Options()) for key in keys], costs)
        rows = list(_rows(own, costs, counted))
        if any(more.keys() & _SINCE_FORMAT_2 for row in rows for more in row[3:]):
            format_ = FORMAT
        items[benchmark][task] = {**columns, "items": rows}
    content = {"kind": _KIND, "format": format_, "run": _run(results, costs), "items": items}
    return _dump(content, ()) + "\n"


def output_tokens(line: Line) -> int:
    """How many tokens the model wrote for an item, over all its turns."""
    return sum(turn.get("output_tokens", 0) for turn in turns_of(line) or [line])


def is_baseline(path: Path) -> bool:
    """Whether it is an exported baseline, sound or not."""
    try:
        return path.is_file() and ".json" in path.suffixes and _KIND in read_text(path)
    except DataError:
        return False


def read_baseline(path: Path) -> tuple[dict[str, Any], dict[Key, Line], dict[Key, Options]]:
    """What `baseline_text` was given, as far as the file keeps it."""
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
    options: dict[Key, Options] = {}
    for benchmark, tasks in file.items.items():
        for name, task in tasks.items():
            columns = task.aligned(task.key_positions), task.aligned(task.option_lengths)
            for line, position, lengths in zip(
                _lines(benchmark, name, task), *columns, strict=True
            ):
                key = Key(benchmark, name, line["id"], line["sample"])
                if key in lines:
                    raise DataError(f"{path} has the item {key.id!r} twice. Export it again.")
                lines[key], options[key] = line, Options(position, tuple(lengths or ()))
    return file.run, lines, options


def _run(results: Mapping[str, Any], costs: Collection[str]) -> dict[str, Any]:
    run = {key: value for key, value in results.items() if key not in _LEFT_OUT}
    plan = results.get("plan") or {}
    run["plan"] = {k: plan[k] for k in ("kind", "stopped_early", "by_margins") if k in plan}
    run["scores"] = {
        scope: {name: value for name, value in own.items() if name not in costs}
        for scope, own in results.get("scores", {}).items()
    }
    run["benchmarks"] = {
        name: {**outline, "tasks": [_short_task(task) for task in outline["tasks"]]}
        for name, outline in results.get("benchmarks", {}).items()
    }
    return run


def _short_task(task: Mapping[str, Any]) -> dict[str, Any]:
    metrics = [
        {key: value for key, value in metric.items() if value != _METRIC_DEFAULTS.get(key)}
        for metric in task.get("metrics", [])
    ]
    return {**task, "metrics": metrics}


def _columns(lines: list[Line], options: list[Options], costs: Collection[str]) -> dict[str, str]:
    timed = lines if SECONDS.name in costs else []
    logprobs = (line.get("logprobs", []) for line in lines)
    columns = {
        "outputs": [output_digest(line) or "" for line in lines],
        "output_tokens": [str(output_tokens(line) or "") for line in lines],
        "seconds": [str(line["scores"].get(SECONDS.name, "")) for line in timed],
        "logprobs": [",".join(str(round(n, LOGPROB_DIGITS)) for n in own) for own in logprobs],
        "key_positions": ["" if each.key is None else str(each.key) for each in options],
        "option_lengths": [",".join(map(str, each.lengths)) for each in options],
    }
    return {
        name: " ".join(word or _NONE for word in words)
        for name, words in columns.items()
        if any(words) or name == "outputs"
    }


def _rows(
    lines: list[Line], costs: Collection[str], counted: Collection[str]
) -> Iterator[list[Any]]:
    voting = any(line["sample"] for line in lines)
    answers: dict[str, dict[str, int]] = defaultdict(dict)
    for line in lines:
        record = record_of(line)
        vote = None
        if voting and record.answer:
            given = answers[record.key.id]
            vote = given.setdefault(record.answer, len(given) + 1)
        more = {
            "sample": record.key.sample,
            "scores": {name: each for name, each in record.scores.items() if name not in costs},
            "stats": {name: each for name, each in record.stats.items() if name in counted},
            "facets": record.facets,
            "cluster": _hidden(record.cluster),
            "vote": vote,
            "sections": line.get("sections"),
            "distributions": line.get("distributions"),
        }
        extra = {key: value for key, value in more.items() if value}
        yield [record.key.id, record.outcome.value, line.get("digest"), *filter(None, [extra])]


def _hidden(cluster: str | None) -> str | None:
    """A cluster may be named by its passage. One that is hidden already stays as it is."""
    if not cluster or re.fullmatch("#[0-9a-f]{12}", cluster):
        return cluster
    return f"#{fingerprint(cluster)[:12]}"


def _lines(benchmark: str, name: str, task: _Task) -> Iterator[Line]:
    outputs, tokens = task.aligned(task.outputs), task.aligned(task.output_tokens)
    logprobs, seconds = task.aligned(task.logprobs), task.aligned(task.seconds)
    for place, (id_, outcome, digest, more) in enumerate(task.items):
        timing = {} if seconds[place] is None else {SECONDS.name: seconds[place]}
        optional = {
            "digest": digest,
            "stats": more.stats,
            "sections": more.sections,
            "distributions": more.distributions,
            "facets": more.facets,
            "cluster": more.cluster,
            "output_digest": outputs[place],
            "output_tokens": tokens[place],
            "logprobs": logprobs[place],
        }
        line = {
            **Key(benchmark, name, id_, more.sample)._asdict(),
            "outcome": outcome.value,
            "answer": f"answer {more.vote}" if more.vote else None,
            "target": None,
            "output": None,
            "scores": more.scores | timing,
            **{key: value for key, value in optional.items() if value},
        }
        yield cast(Line, line)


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
